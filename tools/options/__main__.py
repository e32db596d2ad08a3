"""The command line: `python3 -m tools.options sglang-router 0.3.2`."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

from ..catalog.release import CatalogError
from ..catalog.versions import order
from ..catalog.wheel import Wheel, download
from . import routers, variables


def main(argv: list[str]) -> int:
    """Exits with 0 on success, and with 2 on any fault."""
    options = _parser().parse_args(argv)
    try:
        catalog = json.loads(options.catalog.read_text(encoding="utf-8"))
        for release in options.releases:
            with TemporaryDirectory() as folder:
                path = Path(release) if release.endswith(".whl") else download(options.package, release, Path(folder))
                with ZipFile(path) as archive:
                    _add(catalog, options.package, Wheel(archive))
        options.catalog.write_text(json.dumps(catalog, indent=1) + "\n", encoding="utf-8")
    except (CatalogError, BadZipFile, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{options.catalog}: added {len(options.releases)} of {options.package}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.options",
        description="Add a router's options, or the types of an engine's variables, without running the wheel.",
    )
    parser.add_argument("package", choices=[*routers.PACKAGES, *variables.READERS])
    parser.add_argument("releases", nargs="+", help="versions for pip to download, or paths of .whl files")
    default = Path(__file__).parents[2] / "catalog" / "options.json"
    parser.add_argument("--catalog", type=Path, default=default, metavar="FILE", help="default: this repository's")
    return parser


def _add(catalog: dict[str, Any], package: str, wheel: Wheel) -> None:
    if wheel.distribution != package:
        raise CatalogError(f"the wheel holds `{wheel.distribution}`, not `{package}`")
    if package in routers.PACKAGES:
        entry = catalog["programs"].setdefault(package, {})
        routers.add(entry, wheel)
    else:
        entry = catalog["variables"].setdefault(package, {})
        variables.add(entry, wheel)
    entry["releases"] = sorted({*entry.get("releases", []), wheel.version}, key=order)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
