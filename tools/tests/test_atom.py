"""ATOM, which is read from a checkout."""

from textwrap import dedent

from .support import CatalogTest

_ENGINE = """
    parser.add_argument("--ranks", "-r", type=int, default=1)
    parser.add_argument("--cache_type", choices=["a", "b"])
    group.add_argument("--in-group", action="store_true")
"""


class AtomTest(CatalogTest):
    package = "atom"

    def checkout(self, parser: str) -> str:
        root = self.folder / parser
        files = {
            "model_engine/arg_utils.py": _ENGINE,
            "entrypoints/openai/api_server.py": f'parser = {parser}()\nparser.add_argument("--web-port", type=int)',
            "utils/envs.py": 'environment_variables: dict = {"ATOM_A": lambda: 1}',
        }
        for name, text in files.items():
            (root / "atom" / name).parent.mkdir(parents=True)
            (root / "atom" / name).write_text(dedent(text))
        return str(root)

    def test_the_second_spelling_comes_with_the_flexible_parser(self) -> None:
        day = "0.2.dev20260102"
        for version, parser in [(day, "FlexibleArgumentParser"), ("0.1", "ArgumentParser")]:
            status, printed = self.command(version, "--source", self.checkout(parser))
            self.assertEqual(status, 0, printed)
        flags = self.entries("flags")
        self.assert_has(flags["--ranks"], aliases=["-r"], first="0.1", last=day)
        self.assert_has(flags["--cache_type"], spelling_versions={"--cache-type": [[day, day]]})
        self.assert_has(flags["--web-port"], aliases=["--web_port"])
        self.assert_has(flags["--in-group"], aliases=[], default=False)
        self.assertEqual(list(self.entries("env")), ["ATOM_A"])

    def test_it_is_never_downloaded(self) -> None:
        for arguments, cause in [(["0.1"], "not on PyPI"), (["0.1", "--source", str(self.folder)], "no folder `atom`")]:
            status, printed = self.command(*arguments)
            self.assertEqual(status, 2)
            self.assertIn(cause, printed)
