"""The command line: `python3 -m tools.catalog sglang 1.0.1`."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from . import atom, compare, dynamo, merge, sglang, store, vllm
from .release import CatalogError, Release
from .versions import order
from .wheel import Wheel, download, pack

_PACKAGES = {
    "sglang": ("sglang", sglang.read),
    "vllm": ("vllm", vllm.read),
    "dynamo": ("ai-dynamo", dynamo.read),
    "atom": ("atom", atom.read),
}
# The package of this name on PyPI is another project's.
_NOT_ON_PYPI = {"atom"}


def main(argv: list[str]) -> int:
    """Exits with 0 on success, 1 if `--check` finds differences, and 2 on any other fault."""
    options = _parser().parse_args(argv)
    path = options.catalog / f"flags-{options.package}.json"
    try:
        catalog = store.load(path)
        release = _read(options.package, options.release, options.source)
        if options.check:
            return _check(catalog, release)
        merge.add(catalog, release)
        store.save(path, catalog)
    except (CatalogError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{path}: wrote {_summary(release)}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.catalog",
        description="Add a release to the flag catalog, by reading its wheel without running it.",
        epilog="example: python3 -m tools.catalog sglang 1.0.1",
    )
    parser.add_argument("package", choices=_PACKAGES)
    parser.add_argument("release", help="a version for pip to download, or the path of a .whl")
    parser.add_argument("--source", type=Path, metavar="DIR", help="read this checkout of the release, not a wheel")
    parser.add_argument("--check", action="store_true", help="write nothing; list where the catalog differs")
    parser.add_argument(
        "--catalog",
        type=Path,
        default=Path(__file__).parents[2] / "catalog",
        metavar="DIR",
        help="the folder of flags-*.json (default: this repository's)",
    )
    return parser


def _read(package: str, wanted: str, source: Path | None) -> Release:
    distribution, read = _PACKAGES[package]
    with TemporaryDirectory() as folder:
        if source:
            order(wanted)
            path = pack(source, distribution, wanted, Path(folder))
        elif wanted.endswith(".whl"):
            path = Path(wanted)
        elif package in _NOT_ON_PYPI:
            raise CatalogError(f"{package} is not on PyPI; check out the release, and name its folder with `--source`")
        else:
            order(wanted)
            path = download(distribution, wanted, Path(folder))
        try:
            with ZipFile(path) as archive:
                wheel = Wheel(archive)
                if wheel.distribution != distribution:
                    raise CatalogError(f"{path} holds `{wheel.distribution}`, not `{distribution}`")
                release = read(wheel)
        except BadZipFile as error:
            raise CatalogError(f"{path} is not a wheel: {error}") from error
    # An empty list would mark every known flag as removed.
    empty = [" ".join(name) for name, flags in release.sections.items() if not flags]
    empty = [name for name in empty if not name.startswith("nested")]
    if empty or release.variables == []:
        missing = ", ".join(empty) or "env"
        raise CatalogError(f"found nothing for `{missing}` in the wheel; has its layout changed?")
    return release


def _check(catalog: store.Catalog, release: Release) -> int:
    if release.version not in catalog["versions_read"]:
        print(f"{release.version} is not in the catalog; run without `--check` to add it")
        return 1
    found = list(compare.differences(catalog, release))
    print(*found, f"compared {_summary(release)}; differences: {len(found)}", sep="\n")
    return 1 if found else 0


def _summary(release: Release) -> str:
    counts = {"flags": 0, "inner keys": 0}
    for section, flags in release.sections.items():
        counts["inner keys" if section[0] == "nested" else "flags"] += len(flags)
    counts["variables"] = len(set(release.variables or []))
    counts["engine pins"] = len(release.engine_pins or {})
    parts = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f"{release.version} ({parts})"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
