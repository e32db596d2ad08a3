"""Read a JSON list of YAML texts, and print for each what PyYAML makes of it: a list of one value, or null."""

import datetime
import json
import struct
import sys

import yaml


def typed(value: object) -> object:
    """Spell a value so that JSON keeps its type, its exact bits and the order of its keys."""
    if isinstance(value, dict):
        return {"map": [[key if isinstance(key, str) else None, typed(inner)] for key, inner in value.items()]}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, float):
        return {"float": struct.unpack("<Q", struct.pack("<d", value))[0] if str(value) != "nan" else None}
    if isinstance(value, datetime.date):
        return {"date": None}
    return value


def read(text: str) -> object:
    try:
        return [typed(yaml.safe_load(text))]
    except (yaml.YAMLError, ValueError, KeyError, IndexError, AttributeError):
        return None


if __name__ == "__main__":
    json.dump([read(text) for text in json.load(sys.stdin.buffer)], sys.stdout, default=repr)
