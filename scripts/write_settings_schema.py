"""Writes the JSON schema of lanewise.toml from the settings' model. Run it after adding or changing a setting."""

from pathlib import Path

from workflows.settings.schema import schema_text

if __name__ == "__main__":
    (Path(__file__).parent.parent / "editor-client" / "lanewise.schema.json").write_text(
        schema_text(), encoding="utf-8"
    )
