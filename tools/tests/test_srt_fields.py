"""The refresh of srt-slurm's fields, on a made-up schema and catalog."""

import io
import json
import unittest
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tools.srt_fields.__main__ import main

_TEXT = {"type": "string"}
_FIELDS = [
    {"path": "port", "type": "int", "default": 1, "since": "1.0.2", "about": "Ours."},
    {"path": "gone", "schema": 2, "type": "str", "about": "Ours."},
    {"path": "roles", "schema": 2, "type": "section", "about": "Ours."},
    {"path": "roles.<role>", "schema": 2, "type": "section", "about": "Ours."},
    {"path": "roles.<role>.mode", "schema": 2, "type": "enum", "choices": ["old"], "about": "Ours."},
    {"path": "engine", "schema": 2, "type": "section", "about": "Ours."},
    {"path": "engine.type", "schema": 2, "type": "enum", "default": "a", "choices": ["a"], "about": "Ours."},
    {"path": "extras", "schema": 2, "type": "map<any>", "about": "Ours."},
]


def _section(**properties: object) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": False, "properties": properties}


_RECIPE = {
    "if": {"required": ["base"]},
    "else": {"$ref": "#/$defs/Job"},
    "$defs": {
        "Job": _section(
            port={"type": "integer", "default": 2, "description": "Theirs."},
            roles={"type": "object", "additionalProperties": {"$ref": "#/$defs/Role"}},
            engine={"anyOf": [_section(type={"enum": ["b"], "default": "b"}, knob=_TEXT)]},
            extras=_section(inner=_TEXT),
            probes={"type": "array", "items": _section(url=_TEXT) | {"required": ["url"]}},
        ),
        "Role": _section(
            mode={"anyOf": [{"enum": ["new"]}, {"type": "boolean"}, {"type": "null"}]},
            slots={"type": "array", "items": {"type": "integer"}, "default": []},
        ),
    },
}


class RefreshTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(TemporaryDirectory()))
        self.catalog = self.folder / "catalog.json"
        self.catalog.write_text(json.dumps({"groups": {"<role>": ["x", "y"]}, "fields": _FIELDS, "cluster": {}}))
        self.schemas = self.folder / "docs" / "schema"
        self.schemas.mkdir(parents=True)
        (self.schemas / "recipe.schema.json").write_text(json.dumps(_RECIPE))
        cluster = _section(runner={"enum": ["here"]}, probe={"anyOf": [_section(url=_TEXT), {"type": "null"}]})
        (self.schemas / "cluster.schema.json").write_text(json.dumps(cluster))

    def command(self, *arguments: str) -> tuple[int, str]:
        printed = io.StringIO()
        with redirect_stdout(printed), redirect_stderr(printed):
            status = main([str(self.folder), "--catalog", str(self.catalog), *arguments])
        return status, printed.getvalue()

    def test_the_catalog_widens_and_keeps_its_own_words(self) -> None:
        self.assertEqual(self.command()[0], 0)
        catalog = json.loads(self.catalog.read_text())
        self.assertEqual(
            catalog["fields"],
            [
                _FIELDS[0] | {"schema": 1},
                {"path": "port", "schema": 2, "type": "int", "default": 2, "about": "Ours."},
                *_FIELDS[1:4],
                _FIELDS[4] | {"type": "enum | bool?", "choices": ["old", "new"]},
                {"path": "roles.<role>.slots", "schema": 2, "type": "list<int>", "about": ""},
                _FIELDS[5],
                _FIELDS[6] | {"choices": ["a", "b"]},
                {"path": "engine.knob", "schema": 2, "type": "str", "engines": ["b"], "about": ""},
                _FIELDS[7],
                {"path": "probes", "schema": 2, "type": "list<section>", "about": ""},
                {"path": "probes.url", "schema": 2, "type": "str", "required": True, "about": ""},
            ],
        )
        self.assertEqual(catalog["cluster"], {"runner": "str", "probe": "map<any>?"})

    def test_check_fails_until_the_fields_are_added_and_described(self) -> None:
        before = self.catalog.read_text()
        status, printed = self.command("--check")
        self.assertEqual((status, self.catalog.read_text()), (1, before))
        self.assertIn("port: `default` 1 becomes 2", printed)
        self.command()
        status, printed = self.command("--check")
        self.assertEqual(status, 1)
        self.assertIn("engine.knob: write its `about`", printed)
        self.catalog.write_text(self.catalog.read_text().replace('"about": ""', '"about": "Ours."'))
        self.assertEqual(self.command("--check"), (0, "differences: 0\n"))

    def test_bad_input_is_refused_with_its_cause(self) -> None:
        before = self.catalog.read_text()
        cases = {
            "{": "recipe.schema.json: Expecting",
            "[]": "holds no JSON object",
            "{}": "declares no fields",
            '{"properties": {"a": 1}}': "is not a JSON Schema",
            '{"else": {"$ref": "#/$defs/None"}}': "nothing is defined",
            '{"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": {"$ref": "#/$defs/A"}}}}}': "contains itself",
        }
        for text, cause in cases.items():
            with self.subTest(text=text):
                (self.schemas / "recipe.schema.json").write_text(text)
                status, printed = self.command()
                self.assertEqual(status, 2)
                self.assertIn(cause, printed)
        self.assertEqual(self.catalog.read_text(), before)
