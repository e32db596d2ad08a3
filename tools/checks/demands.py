"""Reads and rewrites the `anchor` and `releases` lines of the demands in `catalog/demands/`."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..catalog.versions import from_ranges, to_ranges

# The formatter starts a rule, and ends it, in the first column.
_RULE = re.compile(r"^rule ([\w.-]+)[^\n]*\n.*?^}", re.MULTILINE | re.DOTALL)
_QUOTED = re.compile(r'"([^"]*)"')


@dataclass(frozen=True)
class Demand:
    """A demand that has an anchor."""

    name: str
    path: Path
    line: int
    anchors: list[str]
    """Several if the engine reworded the check. A release has the check if it has one of them."""
    ranges: list[list[str]] | None

    def releases(self, known: Sequence[str]) -> list[str]:
        """Lists the releases of `known` in which it is an error."""
        return list(known) if self.ranges is None else from_ranges(self.ranges, known)


def read(folder: Path) -> Iterator[Demand]:
    """Gives each anchored demand below `folder`."""
    for path in sorted(folder.rglob("*.recipe")):
        text = path.read_text(encoding="utf-8")
        for rule in _RULE.finditer(text):
            anchors, stated = (_setting(name).search(rule[0]) for name in ("anchor", "releases"))
            if anchors:
                ranges = [each.split("..") for each in _QUOTED.findall(stated[1])] if stated else None
                yield Demand(
                    rule[1],
                    path,
                    text.count("\n", 0, rule.start()) + 1,
                    " ".join(_QUOTED.findall(anchors[1])).split(),
                    [[each[0], each[-1]] for each in ranges] if ranges else None,
                )


def spell(releases: Collection[str], known: Sequence[str]) -> str:
    """Writes releases as the value of `releases`."""
    ranges = [f'"{first}"' if first == last else f'"{first}..{last}"' for first, last in to_ranges(releases, known)]
    return ranges[0] if len(ranges) == 1 else f"[{', '.join(ranges)}]"


def write(demand: Demand, value: str) -> None:
    """Sets the `releases` of a demand, and leaves the rest of its file as it is."""

    def edit(rule: re.Match[str]) -> str:
        if rule[1] != demand.name:
            return rule[0]
        if demand.ranges:
            return _setting("releases").sub(f"  releases = {value}", rule[0], count=1)
        return _setting("anchor").sub(lambda anchor: f"  releases = {value}\n{anchor[0]}", rule[0], count=1)

    text = _RULE.sub(edit, demand.path.read_text(encoding="utf-8"))
    demand.path.write_text(text, encoding="utf-8", newline="\n")


def _setting(name: str) -> re.Pattern[str]:
    return re.compile(rf'^  {name} *= *("[^"]*"|\[[^\]]*\])', re.MULTILINE)
