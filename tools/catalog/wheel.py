"""Downloads a wheel and reads its files in place, as text and syntax trees."""

import ast
import subprocess
import sys
from email.parser import HeaderParser
from fnmatch import fnmatchcase
from pathlib import Path
from zipfile import ZipFile

from .release import CatalogError

# Only Python files are read, so any Linux build will do, whatever this machine is.
_PLATFORMS = [
    "manylinux1_x86_64",
    "manylinux2014_x86_64",
    *(f"manylinux_2_{glibc}_x86_64" for glibc in range(24, 44)),
]


def download(distribution: str, version: str, folder: Path) -> Path:
    """Fetches one wheel into the empty `folder`. A source archive would run code, so is refused."""
    requirement = f"{distribution}=={version}"
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    command += ["--only-binary=:all:", "--python-version=3.12", f"--dest={folder}"]
    command += [f"--platform={platform}" for platform in _PLATFORMS]
    if subprocess.run([*command, requirement], check=False).returncode != 0:
        raise CatalogError(f"pip could not download a wheel of {requirement}")
    return next(folder.glob("*.whl"))


def pack(checkout: Path, distribution: str, version: str, folder: Path) -> Path:
    """Puts the Python files of a checkout into a wheel in `folder`, without running its build."""
    package = checkout / distribution
    if not package.is_dir():
        raise CatalogError(f"{checkout} has no folder `{distribution}`; name the root of the checkout")
    path = folder / f"{distribution}.whl"
    with ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.writestr(f"{distribution}.dist-info/METADATA", f"Name: {distribution}\nVersion: {version}\n")
        for file in package.rglob("*.py"):
            archive.write(file, file.relative_to(checkout))
    return path


class Wheel:
    """The metadata and the modules of an open wheel."""

    def __init__(self, archive: ZipFile) -> None:
        names = archive.namelist()
        metadata = [name for name in names if fnmatchcase(name, "*.dist-info/METADATA")]
        if not metadata:
            raise CatalogError(f"{archive.filename} is not a wheel: it has no METADATA")
        headers = HeaderParser().parsestr(archive.read(min(metadata, key=len)).decode())
        self.distribution = headers.get("Name", "").replace("_", "-").lower()
        self.version = headers.get("Version", "").partition("+")[0]
        self.requirements: list[str] = headers.get_all("Requires-Dist", [])
        self.paths = {
            name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): name
            for name in sorted(names)
            if name.endswith(".py")
        }
        self._archive = archive
        self._trees: dict[str, ast.Module] = {}

    def modules(self, *patterns: str) -> list[str]:
        """Lists the modules whose dotted name matches a shell pattern."""
        return [name for name in self.paths if any(fnmatchcase(name, each) for each in patterns)]

    def tree(self, module: str) -> ast.Module:
        """Parses a module that the release must have."""
        if module not in self.paths:
            raise CatalogError(f"the wheel has no module `{module}`; has its layout changed?")
        if module not in self._trees:
            path = self.paths[module]
            try:
                self._trees[module] = ast.parse(self._archive.read(path), path)
            except SyntaxError as error:
                raise CatalogError(f"{path}:{error.lineno}: {error.msg}; the wheel may need a newer Python") from error
        return self._trees[module]
