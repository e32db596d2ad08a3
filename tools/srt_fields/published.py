"""Reads one of srt-slurm's JSON Schemas into fields, with types as the catalog spells them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tools.catalog.release import CatalogError

Schema = dict[str, Any]

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "null"}
_DEEPEST = 16


@dataclass(frozen=True)
class Field:
    """One key of a recipe or of `srtslurm.yaml`."""

    path: tuple[str, ...]
    types: list[str]
    """The alternatives, among which `null` may be."""
    choices: list[str]
    default: Any
    required: bool
    engine: str | None
    """Set for a key that stands directly in one engine's section."""


def fields(document: Schema, roles: list[str]) -> list[Field]:
    """Gives each field after its parent. A map of sections has the keys `roles`."""
    reader = _Reader(document, roles)
    # A recipe file is an override file if it has `base`, and else the recipe itself.
    found = list(reader.below(reader.resolved(document.get("else", document)), (), None))
    if not found:
        raise CatalogError("it declares no fields; has its layout changed?")
    return found


@dataclass
class _Reader:
    document: Schema
    roles: list[str]

    def resolved(self, schema: Schema) -> Schema:
        if "$ref" not in schema:
            return schema
        target = self.document.get("$defs", {}).get(schema["$ref"].removeprefix("#/$defs/"))
        if not isinstance(target, dict):
            raise CatalogError(f"nothing is defined at `{schema['$ref']}`")
        return target

    def alternatives(self, schema: Schema) -> list[Schema]:
        return [self.resolved(each) for each in schema.get("anyOf") or schema.get("oneOf") or [schema]]

    def properties(self, schema: Schema) -> Schema:
        values = schema.get("additionalProperties")
        if isinstance(values, dict) and "properties" in self.resolved(values):
            return dict.fromkeys(self.roles, values)
        return dict(schema.get("properties", {}))

    def below(self, section: Schema, path: tuple[str, ...], engine: str | None) -> Iterator[Field]:
        if len(path) > _DEEPEST:
            raise CatalogError(f"`{'.'.join(path)}` contains itself")
        for name, schema in self.properties(section).items():
            options = self.alternatives(schema)
            yield Field(
                (*path, name),
                list(dict.fromkeys(map(self.type_of, options))),
                [value for option in options for value in option.get("enum", []) if isinstance(value, str)],
                schema.get("default"),
                name in section.get("required", []),
                engine,
            )
            for option in options:
                inner = self.resolved(option.get("items", option))
                tags = self.properties(inner).get("type", {}).get("enum", [])
                yield from self.below(inner, (*path, name), tags[0] if name == "engine" and tags else None)

    def type_of(self, schema: Schema) -> str:
        if values := schema.get("enum"):
            return "int" if isinstance(values[0], int) else "enum"
        match schema.get("type"):
            case "object" if self.properties(schema):
                return "section"
            case "object":
                return f"map<{self.inner_type(schema.get('additionalProperties'))}>"
            case "array":
                return f"list<{self.inner_type(schema.get('items'))}>"
            case str() as name if name in _SCALARS:
                return _SCALARS[name]
            case None:
                return "any"
            case other:
                raise CatalogError(f"the catalog has no type for `{other}`")

    def inner_type(self, schema: object) -> str:
        options = self.alternatives(schema) if isinstance(schema, dict) else []
        kind = self.type_of(options[0]) if len(options) == 1 else "any"
        return "str" if kind == "enum" else kind
