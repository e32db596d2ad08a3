"""The command line: `python3 -m tools.checks diff vllm 0.34.0 0.35.0`."""

import argparse
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from ..catalog import store
from ..catalog.release import CatalogError
from ..catalog.versions import order
from . import demands, releases
from .sites import Site

# Each package's name on PyPI, and the files that handle its arguments.
_PACKAGES = {
    "sglang": ("sglang", r"srt/(server_args|arg_groups/|configs/model_config)"),
    "vllm": ("vllm", r"^vllm/(config/|engine/arg_utils|platforms/(cuda|rocm)|entrypoints/.*(cli_args|cli/serve))"),
    "dynamo": ("ai-dynamo", r"^dynamo/(sglang|vllm|trtllm|common/configuration)/.*args\.py"),
}


def main(argv: list[str]) -> int:
    """Exits with 0 on success, 1 if `date` finds a demand that is wrongly dated, and 2 on any other fault."""
    options = _parser().parse_args(argv)
    try:
        if options.command == "date":
            return _date(options)
        if options.command == "diff":
            _diff(options)
        else:
            _print(options, "", _checks(options, options.release))
    except (CatalogError, OSError, re.error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _parser() -> argparse.ArgumentParser:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "recipec"
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("package", choices=_PACKAGES)
    common.add_argument(
        "--cache", type=Path, default=cache, metavar="DIR", help="has what was read, and any wheels to use"
    )
    common.add_argument("--catalog", type=Path, default=Path(__file__).parents[2] / "catalog", metavar="DIR")
    listing = argparse.ArgumentParser(add_help=False, parents=[common])
    listing.add_argument("--files", metavar="REGEX", help="default: those that handle arguments; `.` is all")
    listing.add_argument("--guards", action="store_true", help="also print the conditions around each check")

    parser = argparse.ArgumentParser(
        prog="python3 -m tools.checks", description="Read an engine's checks from its wheels, without running them."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", parents=[listing], help="list the checks of a release").add_argument("release")
    diff = commands.add_parser("diff", parents=[listing], help="list the checks that a release adds or drops")
    diff.add_argument("old")
    diff.add_argument("new")
    date = commands.add_parser("date", parents=[common], help="compare each demand's releases with its anchor's")
    date.add_argument("--write", action="store_true", help="correct the demands")
    date.add_argument(
        "--extend", metavar="RELEASE", help="add it to the ranges that end just before, if it has the check"
    )
    return parser


def _checks(options: argparse.Namespace, version: str) -> list[Site]:
    return releases.checks(_PACKAGES[options.package][0], version, options.cache)


def _demands(options: argparse.Namespace) -> list[demands.Demand]:
    """A demand of Dynamo's worker is in its engine's folder, in a file with `dynamo` in its name."""
    of_dynamo = options.package == "dynamo"
    found = demands.read(options.catalog / "demands" / ("" if of_dynamo else options.package))
    return [demand for demand in found if ("dynamo" in demand.path.stem) == of_dynamo]


def _print(options: argparse.Namespace, sign: str, sites: Iterable[Site]) -> int:
    """Prints the checks in the chosen files, and any that a demand stands for. Gives their number."""
    files = re.compile(options.files or _PACKAGES[options.package][1])
    ours = {anchor: demand.name for demand in _demands(options) for anchor in demand.anchors}
    shown = [site for site in sites if files.search(site.path) or (site.anchor in ours and not options.files)]
    for site in shown:
        demand = f" [{ours[site.anchor]}]" if site.anchor in ours else ""
        print(f"{sign}{site.anchor} {site.path}:{site.line}{demand} {site.message}")
        if options.guards and site.guard:
            print(f"    if {site.guard}")
    return len(shown)


def _diff(options: argparse.Namespace) -> None:
    old, new = _checks(options, options.old), _checks(options, options.new)
    old_anchors, new_anchors = ({site.anchor for site in sites} for sites in (old, new))
    added = _print(options, "+ ", (site for site in new if site.anchor not in old_anchors))
    dropped = _print(options, "- ", (site for site in old if site.anchor not in new_anchors))
    print(f"{options.new} adds {added} checks and drops {dropped}")


def _anchors(options: argparse.Namespace, engine: str) -> dict[str, set[str]]:
    """Gives the anchors of each catalogued release of an engine, or of the Dynamo releases that go with it."""
    known: list[str] = store.load(options.catalog / f"flags-{engine}.json")["versions_read"]
    if options.package != "dynamo":
        return {version: {site.anchor for site in _checks(options, version)} for version in known}
    by_pin: dict[str, set[str]] = {}
    for dynamo, pins in store.load(options.catalog / "flags-dynamo.json")["engine_pins"].items():
        found = {site.anchor for site in _checks(options, dynamo)}
        by_pin[pins[engine]] = by_pin.get(pins[engine], found) & found
    anchors = {}
    for version in known:
        earlier = [pin for pin in by_pin if order(pin) <= order(version)]
        anchors[version] = by_pin[max(earlier, key=order)] if earlier else set()
    return anchors


def _date(options: argparse.Namespace) -> int:
    ours = _demands(options)
    by_engine = {engine: _anchors(options, engine) for engine in {demand.path.parent.name for demand in ours}}
    if options.extend and not any(options.extend in anchors for anchors in by_engine.values()):
        raise CatalogError(f"{options.extend} is not in the catalog; add it with `python3 -m tools.catalog` first")
    wrong = 0
    for demand in ours:
        anchors = by_engine[demand.path.parent.name]
        known = list(anchors)
        seen = [version for version in known if anchors[version].intersection(demand.anchors)]
        stated = demand.releases(known)
        # A range may be narrower than its anchor's, since a condition can change under the same message.
        right = [version for version in stated if version in seen]
        if options.extend and options.extend in seen and known[max(known.index(options.extend) - 1, 0)] in right:
            right.append(options.extend)
        place = f"{demand.path}:{demand.line}: `{demand.name}`"
        if not right:
            print(f"{place} has its anchor in none of its releases")
            wrong += 1
        elif set(right) != set(stated) or not demand.ranges:
            print(f"{place} is seen in {demands.spell(right, known)}")
            if options.write:
                demands.write(demand, demands.spell(right, known))
            else:
                wrong += 1
    print(f"dated {len(ours)} demands; wrong: {wrong}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
