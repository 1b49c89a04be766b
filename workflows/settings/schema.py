"""`lanewise.toml` as a JSON schema, for editors to complete and check."""

import json

from lanewise.chips import CHIPS
from workflows.settings.model import SettingsFile


def schema_text() -> str:
    schema = SettingsFile.model_json_schema()
    schema["title"] = "lanewise.toml"
    # What validators decide is not in the model's own schema.
    target = schema["$defs"]["TargetSettings"]["properties"]
    target["chip"]["enum"] = list(CHIPS)
    target["container"] = {"anyOf": [{"type": "string"}, target["container"]]}
    return json.dumps(schema, indent=2) + "\n"
