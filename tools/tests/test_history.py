"""The bookkeeping of which release has what."""

import json
import unittest
from itertools import permutations
from pathlib import Path

from tools.catalog import history, store

from .support import CatalogTest, sglang_files

RELEASES = {
    "0.9": sglang_files('"--size", type=int, default=1', '"--mode", choices=["a", "b"]', '"--gap"'),
    "0.9.post1": sglang_files(
        '"--width", "--size", type=int, default=2',
        '"--mode", choices=["a", "c"]',
        variable="SGLANG_B",
    ),
    "0.10": sglang_files('"--width", "--size", type=float, default=2', '"--mode"', '"--gap"'),
}


class HistoryTest(CatalogTest):
    def add_all(self, *versions: str) -> None:
        for version in versions:
            self.add(self.wheel(version, RELEASES[version]))

    def test_records_what_changed_when(self) -> None:
        self.add_all(*RELEASES)
        flags = self.entries("flags")
        self.assertEqual(list(flags), ["--gap", "--mode", "--width"])
        self.assert_has(flags["--gap"], present=[["0.9", "0.9"], ["0.10", "0.10"]], in_newest=True)
        self.assert_has(
            flags["--width"],
            first="0.9",
            last="0.10",
            aliases=["--size"],
            spelling_versions={"--width": [["0.9.post1", "0.10"]]},
            type_history=[["0.9", "int"], ["0.10", "float"]],
            default_history=[["0.9", 1], ["0.9.post1", 2]],
        )
        self.assert_has(
            flags["--mode"],
            choices=None,
            older_choices=["a", "b", "c"],
            choice_versions={"b": [["0.9", "0.9"]], "c": [["0.9.post1", "0.9.post1"]]},
            choices_unchecked_in=[["0.10", "0.10"]],
        )
        self.assert_has(self.entries("env")["SGLANG_A"], versions=flags["--gap"]["present"])

    def test_the_order_of_adding_does_not_matter(self) -> None:
        empty = self.path.read_text()
        self.add_all(*RELEASES)
        expected = json.loads(self.path.read_text())
        for versions in permutations(RELEASES):
            with self.subTest(versions=versions):
                self.path.write_text(empty)
                self.add_all(*versions)
                self.assertEqual(json.loads(self.path.read_text()), expected)

    def test_two_flags_that_become_aliases_keep_their_entries(self) -> None:
        self.add(self.wheel("0.1", sglang_files('"--a"', '"--b"')))
        self.add(self.wheel("0.2", sglang_files('"--a", "--b", "--c"')))
        flags = self.entries("flags")
        self.assert_has(flags["--a"], last="0.2", aliases=["--c"])
        self.assert_has(flags["--b"], last="0.2", aliases=[])

    def test_adding_again_changes_nothing_and_keeps_edits(self) -> None:
        self.add_all(*RELEASES)
        catalog = store.load(self.path)
        catalog["flags"][0]["replacement"] = "--width"
        store.save(self.path, catalog)
        before = self.path.read_text()
        self.add_all(*RELEASES)
        self.assertEqual(self.path.read_text(), before)
        self.add(self.wheel("0.11", sglang_files('"--gap", new_flag="--mode"')))
        self.assert_has(self.entries("flags")["--gap"], replacement="--width")


class RealCatalogTest(unittest.TestCase):
    def test_unfolding_loses_nothing(self) -> None:
        for package in ("sglang", "vllm", "dynamo"):
            catalog = store.load(Path(__file__).parents[2] / f"catalog/flags-{package}.json")
            known = catalog["versions_read"]
            for _, entries in store.sections(catalog):
                for entry in entries:
                    states = history.unfold(entry, known)
                    self.assertEqual(history.fold(entry, states, known), entry)
