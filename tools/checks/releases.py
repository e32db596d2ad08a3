"""The checks of each release, kept in a cache outside the repository because reading a wheel takes seconds."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from ..catalog.release import CatalogError
from ..catalog.versions import order
from ..catalog.wheel import download
from . import sites
from .sites import Site


def checks(distribution: str, version: str, cache: Path) -> list[Site]:
    """Gives the checks of a whole wheel, since engines move them between files. A wheel in `cache` is used."""
    order(version)
    stem = f"{distribution.replace('-', '_')}-{version}"
    kept = cache / f"{stem}.checks.json"
    if kept.exists():
        return [Site(*site) for site in json.loads(kept.read_text(encoding="utf-8"))]
    with TemporaryDirectory() as folder:
        wheel = next(cache.glob(f"{stem}-*.whl"), None) or download(distribution, version, Path(folder))
        found = _read(wheel)
    cache.mkdir(parents=True, exist_ok=True)
    draft = kept.with_suffix(".tmp")
    draft.write_text(json.dumps(found), encoding="utf-8")
    draft.replace(kept)
    return found


def _read(wheel: Path) -> list[Site]:
    found: list[Site] = []
    try:
        with ZipFile(wheel) as archive:
            for path in sorted(archive.namelist()):
                if not path.endswith(".py") or {"test", "tests", "third_party"} & set(path.split("/")):
                    continue
                try:
                    found += sites.read(path, archive.read(path))
                except SyntaxError as error:
                    print(f"warning: skipped {path}:{error.lineno} of {wheel.name}: {error.msg}", file=sys.stderr)
    except BadZipFile as error:
        raise CatalogError(f"{wheel} is not a wheel: {error}") from error
    return found
