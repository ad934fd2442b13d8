"""The JSON Schema that editors use. `python -m promptopt.spec.schema` prints it."""

import json
from typing import Any

from promptopt.spec.space import Reference, SettingsSource, Space


def schema_text() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Space.model_json_schema()}
    schema["properties"]["$schema"] = {"type": "string"}
    # Unquoted options such as 007 or true are read as text.
    schema["properties"]["slots"]["additionalProperties"]["items"]["type"] = ["string", "number", "boolean"]
    _add_references(schema)
    return json.dumps(schema, indent=2) + "\n"


def _add_references(schema: dict[str, Any]) -> None:
    """They are replaced by what their files hold before a space is validated."""
    kinds, keys = schema["$defs"], schema["properties"]
    kinds |= {section.__name__: section.model_json_schema() for section in (Reference, SettingsSource)}
    reference = {"$ref": "#/$defs/Reference"}
    prompt = {
        "anyOf": [reference, {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/Turn"}, reference]}}]
    }
    keys["prompt"] = {"description": keys["prompt"]["description"], **prompt}
    keys["prompts"]["additionalProperties"] = prompt
    settings = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/SettingsSource"}]}
    for name in ("TargetModel", "Model"):
        kinds[name]["properties"]["settings"] = settings
        kinds[name]["anyOf"] = [
            {"required": [key]} for key in (*kinds[name].pop("required"), "settings", "function")
        ]


if __name__ == "__main__":
    print(schema_text(), end="")
