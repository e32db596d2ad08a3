"""Reads and writes a catalog file, in a layout that keeps each entry on one line of a diff."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .release import CatalogError, Facts, Section

Catalog = dict[str, Any]


def load(path: Path) -> Catalog:
    """Reads the file."""
    try:
        catalog = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise CatalogError(f"{path}: {error}") from error
    if not isinstance(catalog, dict) or "versions_read" not in catalog:
        raise CatalogError(f"{path} is not a flag catalog: it has no `versions_read`")
    return catalog


def save(path: Path, catalog: Catalog) -> None:
    """Replaces the file in one step."""
    draft = path.with_suffix(".tmp")
    draft.write_text(render(catalog) + "\n", encoding="utf-8", newline="\n")
    draft.replace(path)


def render(value: Any, indent: str = "") -> str:
    """Writes indented JSON, but anything with a `name` on one line."""
    inner = indent + " "
    if isinstance(value, dict) and value and "name" not in value:
        items = [f"{inner}{json.dumps(key)}: {render(each, inner)}" for key, each in value.items()]
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + render(each, inner) for each in value) + f"\n{indent}]"
    return json.dumps(value)


def sections(catalog: Catalog) -> Iterator[tuple[Section, list[Facts]]]:
    """Gives each list of flags or inner keys."""
    if "flags" in catalog:
        yield ("flags",), catalog["flags"]
    for group in ("nested", "components"):
        for name, entries in catalog.get(group, {}).items():
            yield (group, name), entries
