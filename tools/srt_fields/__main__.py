"""The command line: `python3 -m tools.srt_fields ~/srt-slurm`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from tools.catalog.release import CatalogError

from . import published, refresh


def main(argv: list[str]) -> int:
    """Exits with 0 on success, 1 if `--check` finds differences, and 2 on any other fault."""
    options = _parser().parse_args(argv)
    folder = options.checkout / "docs" / "schema"
    try:
        catalog = _load(options.catalog)
        if not {"groups", "fields", "cluster"} <= catalog.keys():
            raise CatalogError(f"{options.catalog} is not the catalog of srt-slurm's fields")
        roles = catalog["groups"]["<role>"]
        changes = [
            *refresh.recipe(catalog, _fields(folder / "recipe.schema.json", roles)),
            *refresh.cluster(catalog, _fields(folder / "cluster.schema.json", roles)),
        ]
        if changes and not options.check:
            draft = options.catalog.with_suffix(".tmp")
            draft.write_text(_render(catalog), encoding="utf-8", newline="\n")
            draft.replace(options.catalog)
    except (CatalogError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    wanting = [f"{entry['path']}: write its `about`" for entry in catalog["fields"] if not entry["about"]]
    print(*changes, *wanting, f"{'differences' if options.check else 'changes written'}: {len(changes)}", sep="\n")
    return 1 if options.check and (changes or wanting) else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.srt_fields",
        description="Add what srt-slurm's published JSON Schemas declare to the catalog of its fields.",
        epilog="example: python3 -m tools.srt_fields ~/srt-slurm",
    )
    parser.add_argument("checkout", type=Path, help="a checkout of srt-slurm, which has docs/schema/")
    parser.add_argument("--check", action="store_true", help="write nothing; list what the catalog lacks")
    parser.add_argument(
        "--catalog",
        type=Path,
        default=Path(__file__).parents[2] / "catalog" / "srt-slurm.json",
        metavar="FILE",
        help="the catalog (default: this repository's)",
    )
    return parser


def _load(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise CatalogError(f"{path}: {error}") from error
    if not isinstance(content, dict):
        raise CatalogError(f"{path} holds no JSON object")
    return content


def _fields(path: Path, roles: list[str]) -> list[published.Field]:
    document = _load(path)
    try:
        return published.fields(document, roles)
    except CatalogError as error:
        raise CatalogError(f"{path}: {error}") from error
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise CatalogError(f"{path} is not a JSON Schema of the form that srt-slurm writes: {error}") from error


def _render(catalog: refresh.Catalog) -> str:
    """Keeps each field, group and key on one line of a diff."""
    parts = []
    for name, content in catalog.items():
        if isinstance(content, dict):
            lines = [f"    {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
            text = "{\n" + ",\n".join(lines) + "\n  }"
        elif name == "fields":
            text = "[\n" + ",\n".join(f"    {json.dumps(entry, ensure_ascii=False)}" for entry in content) + "\n  ]"
        else:
            text = json.dumps(content)
        parts.append(f"  {json.dumps(name)}: {text}")
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
