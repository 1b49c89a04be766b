import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig({ ignores: ["dist", "*.mjs"] }, typescript.configs.strictTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
});
