"""Check a JSON Schema, then print a line for each YAML file that it rejects.

usage: validate.py SCHEMA FILE...
"""

import json
import sys
from pathlib import Path

import jsonschema  # type: ignore[import-untyped, unused-ignore]

import yaml


def main(schema_path: str, paths: list[str]) -> None:
    schema = json.loads(Path(schema_path).read_bytes())
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    for path in paths:
        for error in validator.iter_errors(yaml.load(Path(path).read_bytes(), loader)):
            print(f"{path}: {error.json_path}: {error.message[:200]}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
