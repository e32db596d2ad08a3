"""`--check`, and what the command says about bad input."""

from .support import CatalogTest, sglang_files


class CommandTest(CatalogTest):
    def test_check_names_each_difference_and_writes_nothing(self) -> None:
        self.add(self.wheel("0.1", sglang_files('"--a", default=1', '"--b"')))
        before = self.path.read_text()
        changed = self.wheel("0.1", sglang_files('"--a", default=2', '"--c"', variable="SGLANG_B"))
        status, printed = self.command(changed, "--check")
        self.assertEqual(status, 1)
        self.assertEqual(
            printed.splitlines(),
            [
                "flags --a: `default` is 1 in the catalog and 2 in the wheel",
                "flags --b: only in the catalog",
                "flags --c: only in the wheel",
                "env SGLANG_A: only in the catalog",
                "env SGLANG_B: only in the wheel",
                "compared 0.1 (2 flags, 1 variables); differences: 5",
            ],
        )
        self.assertEqual(self.path.read_text(), before)

    def test_check_fails_for_a_release_that_is_not_there(self) -> None:
        status, printed = self.command(self.wheel("0.1", sglang_files('"--a"')), "--check")
        self.assertEqual(status, 1)
        self.assertIn("0.1 is not in the catalog", printed)

    def test_bad_input_is_refused_with_its_cause(self) -> None:
        (self.folder / "text.whl").write_text("hello")
        self.package = "vllm"
        other = self.wheel("0.1", {})
        self.package = "sglang"
        before = self.path.read_text()
        cases = {
            "latest": "not a release number",
            str(self.folder / "missing.whl"): "No such file",
            str(self.folder / "text.whl"): "is not a wheel",
            other: "holds `vllm`, not `sglang`",
            self.wheel("0.2", {}): "no module `sglang.srt.server_args`",
            self.wheel("0.3", sglang_files()): "found nothing for `flags`",
            self.wheel("0.4", sglang_files("(")): "sglang/srt/server_args.py:1:",
            self.wheel("0.5.dev1", sglang_files('"--a"')): "not a release number",
        }
        for argument, cause in cases.items():
            with self.subTest(argument=argument):
                status, printed = self.command(argument)
                self.assertEqual(status, 2)
                self.assertIn(cause, printed)
        self.assertEqual(self.path.read_text(), before)
