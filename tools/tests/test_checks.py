"""`python3 -m tools.checks` on made-up wheels."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout

from tools.checks.__main__ import main
from tools.checks.sites import anchor, read

from .support import CatalogTest

PAGES = 'if self.page > 1:\n    raise ValueError(f"Pages of {self.page} are too large")\n'
RANKS = 'assert self.ranks, "No ranks"\n'


class ChecksTest(CatalogTest):
    def setUp(self) -> None:
        super().setUp()
        self.path.write_text(json.dumps({"versions_read": ["0.1.0", "0.2.0", "0.3.0"]}))
        self.wheel("0.1.0", {"sglang/srt/server_args.py": RANKS})
        self.wheel("0.2.0", {"sglang/srt/server_args.py": PAGES + RANKS})
        self.wheel("0.3.0", {"sglang/srt/moved.py": PAGES})
        self.demands = self.folder / "demands/sglang/cache.recipe"
        self.demands.parent.mkdir(parents=True)

    def run_checks(self, command: str, *arguments: str) -> tuple[int, str]:
        printed = io.StringIO()
        with redirect_stdout(printed), redirect_stderr(printed):
            folders = ["--catalog", str(self.folder), "--cache", str(self.folder)]
            status = main([command, self.package, *arguments, *folders])
        return status, printed.getvalue()

    def demand(self, releases: str = "", message: str = "Pages of are too large") -> str:
        stated = f"  releases = {releases}\n" if releases else ""
        return f'rule pages: flag-value {{\n{stated}  anchor = "{anchor(message)}"\n  when a {{\n  }}\n}}\n'

    def test_each_kind_of_check_is_found_with_its_conditions(self) -> None:
        source = """
def check(self):
    if self.a:
        pass
    elif self.b:
        message = "Too " + f"many {self.b}"
        raise ValueError(message)
    for item in self.items:
        assert item > 0
    parser.error("Bad {}".format(self.c))
    raise NotImplementedError
"""
        found = [(site.line, site.message, site.guard) for site in read("a.py", source.encode())]
        expected = [(7, "Too many {}", "not (self.a) and (self.b)"), (9, "item > 0", "not (item > 0)")]
        self.assertEqual(found, [*expected, (10, "Bad {}", "")])

    def test_a_check_that_moves_is_neither_added_nor_dropped(self) -> None:
        self.assertIn("adds 1 checks and drops 0", self.run_checks("diff", "0.1.0", "0.2.0")[1])
        dropped = f"- {anchor('No ranks')} sglang/srt/server_args.py:3 No ranks\n0.3.0 adds 0 checks and drops 1\n"
        self.assertEqual(self.run_checks("diff", "0.2.0", "0.3.0"), (0, dropped))

    def test_dating_fills_in_and_trims_releases(self) -> None:
        for stated, right in [("", '"0.2.0..0.3.0"'), ('["0.1.0", "0.2.0"]', '"0.2.0"')]:
            self.demands.write_text(self.demand(stated))
            self.assertEqual(self.run_checks("date")[0], 1)
            self.assertEqual(self.demands.read_text(), self.demand(stated))
            self.assertEqual(self.run_checks("date", "--write")[0], 0)
            self.assertEqual(self.demands.read_text(), self.demand(right))
            self.assertEqual(self.run_checks("date")[0], 0)

    def test_a_range_grows_only_when_asked(self) -> None:
        self.demands.write_text(self.demand('"0.2.0"'))
        self.assertEqual(self.run_checks("date", "--write", "--extend", "0.3.0")[0], 0)
        self.assertEqual(self.demands.read_text(), self.demand('"0.2.0..0.3.0"'))
        self.assertEqual(self.run_checks("date", "--extend", "0.4.0")[0], 2)

    def test_an_anchor_that_no_release_has_is_reported(self) -> None:
        self.demands.write_text(self.demand('"0.2.0"', "Something else"))
        status, printed = self.run_checks("date", "--write")
        self.assertEqual(status, 1)
        self.assertIn("cache.recipe:1: `pages` has its anchor in none of its releases", printed)

    def test_a_check_of_dynamo_is_dated_by_the_engine_releases_that_it_pins(self) -> None:
        pins = {"1.0.0": {"sglang": "0.1.0"}, "1.1.0": {"sglang": "0.2.0"}}
        (self.folder / "flags-dynamo.json").write_text(json.dumps({"versions_read": list(pins), "engine_pins": pins}))
        self.package = "dynamo"
        self.wheel("1.0.0", {"dynamo/sglang/args.py": RANKS})
        self.wheel("1.1.0", {"dynamo/sglang/args.py": PAGES})
        path = self.demands.with_name("dynamo.recipe")
        path.write_text(self.demand())
        self.assertEqual(self.run_checks("date", "--write")[0], 0)
        self.assertEqual(path.read_text(), self.demand('"0.2.0..0.3.0"'))
