import contextlib
import io
import json
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from tools.options.__main__ import main


class Options(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(TemporaryDirectory()))
        self.catalog = self.folder / "options.json"
        self.catalog.write_text('{"programs": {}, "variables": {}}')

    def add(self, package, version, module, text):
        wheel = self.folder / f"{version}.whl"
        with ZipFile(wheel, "w") as archive:
            archive.writestr("x.dist-info/METADATA", f"Name: {package}\nVersion: {version}\n")
            archive.writestr(module, text)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return main([package, str(wheel), "--catalog", str(self.catalog)])

    def test_a_router_takes_what_any_of_its_releases_takes(self):
        first = 'p.add_argument(f"--{prefix}way", choices=["a"])\np.add_argument("--old", choices=["x"])'
        second = 'p.add_argument("--way", choices=["b"])\np.add_argument("--old")\np.add_argument("-n", "--new")'
        for version, text in [("0.1.0", first), ("0.2.0", second)]:
            self.assertEqual(self.add("smg", version, "smg/router_args.py", text), 0)
        expected = {"options": ["new", "old", "way"], "choices": {"way": ["a", "b"]}, "releases": ["0.1.0", "0.2.0"]}
        self.assertEqual(json.loads(self.catalog.read_text())["programs"]["smg"], expected)

    def test_a_variable_whose_type_changes_takes_any_text(self):
        first = 't = {"A": lambda: bool(int(os.getenv("A", "0"))), "B": lambda: float(os.getenv("B", "1"))}'
        second = 't = {"A": lambda: int(os.environ.get("A", 0)), "B": lambda: os.getenv("B")}'
        for version, text in [("0.1.0", first), ("0.2.0", second)]:
            self.add("vllm", version, "vllm/envs.py", text)
        types = json.loads(self.catalog.read_text())["variables"]["vllm"]["types"]
        self.assertEqual(types, {"A": "integer", "B": "text"})

    def test_a_wheel_without_options_changes_nothing(self):
        before = self.catalog.read_text()
        self.assertEqual(self.add("smg", "0.1.0", "smg/router_args.py", "pass"), 2)
        self.assertEqual(self.catalog.read_text(), before)
