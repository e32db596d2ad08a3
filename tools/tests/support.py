"""Made-up wheels, and a catalog folder to run the command on."""

import io
import json
import unittest
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent
from typing import Any
from zipfile import ZipFile

from tools.catalog.__main__ import main


class CatalogTest(unittest.TestCase):
    """Starts each test with an empty catalog for `package`."""

    package = "sglang"

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(TemporaryDirectory()))
        self.path = self.folder / f"flags-{self.package}.json"
        rest: dict[str, object]
        rest = {"engine_pins": {}} if self.package == "dynamo" else {"flags": [], "env": []}
        self.path.write_text(json.dumps({"versions_read": [], **rest}))

    def wheel(self, version: str, files: dict[str, str], metadata: str = "") -> str:
        """Writes a wheel of the package, and gives its path."""
        name = "ai_dynamo" if self.package == "dynamo" else self.package
        path = self.folder / f"{name}-{version}-py3-none-any.whl"
        with ZipFile(path, "w") as archive:
            headers = f"Name: {name}\nVersion: {version}\n{metadata}"
            archive.writestr(f"{name}-{version}.dist-info/METADATA", headers)
            for file, text in files.items():
                archive.writestr(file, dedent(text))
        return str(path)

    def command(self, *arguments: str) -> tuple[int, str]:
        """Runs the command, and gives its exit status and all that it printed."""
        printed = io.StringIO()
        with redirect_stdout(printed), redirect_stderr(printed):
            status = main([self.package, *arguments, "--catalog", str(self.folder)])
        return status, printed.getvalue()

    def add(self, wheel: str) -> None:
        """Adds a wheel, which `--check` must then find in the catalog."""
        for arguments in ([wheel], [wheel, "--check"]):
            status, printed = self.command(*arguments)
            self.assertEqual(status, 0, printed)

    def entries(self, *section: str) -> dict[str, dict[str, Any]]:
        """Gives one list of the catalog, by name."""
        found = json.loads(self.path.read_text())
        for key in section:
            found = found[key]
        return {entry["name"]: entry for entry in found}

    def assert_has(self, entry: dict[str, Any], **expected: object) -> None:
        """Compares the named fields. An expected `None` also stands for an absent field."""
        self.assertEqual({key: entry.get(key) for key in expected}, expected)


def sglang_files(*calls: str, variable: str = "SGLANG_A") -> dict[str, str]:
    """Gives an SGLang whose parser makes one `add_argument` call with each of `calls`."""
    return {
        "sglang/srt/server_args.py": "".join(f"parser.add_argument({call})\n" for call in calls),
        "sglang/srt/environ.py": f"class Envs:\n    {variable} = EnvBool(False)\n",
    }
