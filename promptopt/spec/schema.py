"""The JSON Schema that editors use. `python -m promptopt.spec.schema` prints it."""

import json

from promptopt.spec.space import Space


def schema_text() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Space.model_json_schema()}
    schema["properties"]["$schema"] = {"type": "string"}
    # Unquoted options such as 007 or true are read as text.
    schema["properties"]["slots"]["additionalProperties"]["items"]["type"] = ["string", "number", "boolean"]
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
