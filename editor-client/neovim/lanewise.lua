-- Lanewise for Neovim 0.11 or later. Copy this file into your configuration's `plugin` folder.
vim.filetype.add({ extension = { hip = "hip" } })

vim.lsp.config("lanewise", {
  cmd = { vim.g.lanewise_command or "lanewise", "serve" },
  filetypes = { "cuda", "hip", "cpp", "python" },
  root_markers = { "lanewise.toml", "compile_commands.json", "pyproject.toml", ".git" },
  -- Such as { target = "mi300x", trusted = true }. Untrusted, it asks before it first runs anything.
  init_options = vim.g.lanewise_options or vim.empty_dict(),
})
vim.lsp.enable("lanewise")
