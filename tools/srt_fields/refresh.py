"""Merges published fields into the catalog.

The catalog serves every 2.x release at once, so it only widens: fields, types, choices and engines are added and
none is removed. A default is the newest release's.
"""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

from .published import Field

Catalog = dict[str, Any]
Entry = dict[str, Any]

_ORDER = ("path", "schema", "type", "required", "default", "choices", "engines")
# A sweep is expanded, and its key taken out, before a job's fields are checked.
_SWEEP = ("sweep",)


def recipe(catalog: Catalog, fields: list[Field]) -> Iterator[str]:
    """Changes the catalog's `fields`, and gives a line for each change."""
    for field in fields:
        parent = _entries(catalog, field.path[:-1])
        is_in_free_map = len(field.path) > 1 and not any("section" in entry["type"] for entry in parent)
        if field.path == _SWEEP or is_in_free_map:
            continue
        named = _entries(catalog, field.path)
        suiting = [entry for entry in named if field.engine in entry.get("engines", [field.engine])]
        if suiting:
            yield from _update(catalog, suiting[0], field)
        else:
            yield _add(catalog, field)


def cluster(catalog: Catalog, fields: list[Field]) -> Iterator[str]:
    """Changes the catalog's `cluster`, which has only top-level keys and no choices."""
    for field in fields:
        if len(field.path) > 1:
            continue
        (key,) = field.path
        old = catalog["cluster"].get(key, "")
        new = _widened(old, [{"section": "map<any>", "enum": "str"}.get(kind, kind) for kind in field.types])
        if new != old:
            catalog["cluster"][key] = new
            yield f"srtslurm.yaml {key}: {f'`{old}` becomes' if old else 'new, of type'} `{new}`"


def _paths(catalog: Catalog, pattern: str) -> list[tuple[str, ...]]:
    """Writes out the groups in a path such as `roles.<role>.env`."""
    steps = [catalog["groups"].get(step, [step]) for step in pattern.split(".")]
    return [tuple(".".join(each).split(".")) for each in product(*steps)]


def _entries(catalog: Catalog, path: tuple[str, ...]) -> list[Entry]:
    return [each for each in catalog["fields"] if each.get("schema") != 1 and path in _paths(catalog, each["path"])]


def _widened(old: str, types: list[str]) -> str:
    kinds = [kind for kind in old.rstrip("?").split(" | ") if kind]
    wider = {"enum": "str", "section": "map<any>"}
    for kind in types:
        if kind != "null" and not {kind, wider.get(kind), "any"} & set(kinds):
            kinds.append(kind)
    return " | ".join(kinds or ["any"]) + ("?" if old.endswith("?") or "null" in types else "")


def _update(catalog: Catalog, entry: Entry, field: Field) -> Iterator[str]:
    new = entry | {"type": _widened(entry["type"], field.types)}
    if field.choices:
        new["choices"] = list(dict.fromkeys([*entry.get("choices", []), *field.choices]))
    if not field.required:
        new.pop("required", None)
    # Each engine's `type` has its own name as the default, which is not what a recipe without one gets.
    if _has_default(field) and not (field.engine and field.path[-1] == "type"):
        new["default"] = field.default
    changes = [key for key in new | entry if new.get(key) != entry.get(key)]
    for key in changes:
        yield f"{entry['path']}: `{key}` {json.dumps(entry.get(key))} becomes {json.dumps(new.get(key))}"
    if changes:
        at = catalog["fields"].index(entry)
        first = [] if "schema" in entry else [_ordered(entry | {"schema": 1})]
        second = {key: value for key, value in new.items() if key not in {"since", "until"}} | {"schema": 2}
        catalog["fields"][at : at + 1] = [*first, _ordered(second)]


def _add(catalog: Catalog, field: Field) -> str:
    """Puts a field after all that its section holds, under the same group as its siblings."""
    *above, name = field.path
    parent = tuple(above)
    at, prefix = len(catalog["fields"]), ""
    for index, entry in enumerate(catalog["fields"] if parent else []):
        inside = [path for path in _paths(catalog, entry["path"]) if path[: len(parent)] == parent]
        if inside and entry.get("schema") != 1:
            at = index + 1
            if parent in inside:
                prefix = f"{entry['path']}."
            elif len(inside[0]) == len(parent) + 1:
                prefix = entry["path"].rpartition(".")[0] + "."
    optional = {"required": field.required, "choices": field.choices, "engines": field.engine and [field.engine]}
    entry = {"path": prefix + name, "schema": 2, "type": _widened("", field.types), "about": ""}
    entry |= {key: value for key, value in optional.items() if value}
    entry |= {"default": field.default} if _has_default(field) else {}
    catalog["fields"].insert(at, _ordered(entry))
    return f"{entry['path']}: new, of type `{entry['type']}`" + (f", for {field.engine}" if field.engine else "")


def _has_default(field: Field) -> bool:
    return field.default not in (None, [], {})


def _ordered(entry: Entry) -> Entry:
    return {key: entry[key] for key in (*_ORDER, *entry) if key in entry}
