"""The order of release numbers, and sets of releases written as ranges."""

import re
from collections.abc import Collection, Sequence
from itertools import groupby

from .release import CatalogError

_VERSION = re.compile(r"(\d+(?:\.\d+)*)(?:\.dev(\d{8})|(?:rc(\d+))?(?:\.post(\d+))?)")


def order(version: str) -> tuple[tuple[int, ...], float, int]:
    """Gives a sort key under which 0.5.9.dev20260101 < 0.5.9rc1 < 0.5.9 < 0.5.9.post1 < 0.5.10."""
    match = _VERSION.fullmatch(version)
    if not match:
        raise CatalogError(f"`{version}` is not a release number such as 0.5.8, 0.5.8.post1 or 0.5.9.dev20260101")
    numbers, day, candidate, post = match.groups()
    if day:
        candidate, post = "-1", day
    return (
        tuple(int(number) for number in numbers.split(".")),
        int(candidate) if candidate else float("inf"),
        int(post) if post else -1,
    )


def to_ranges(members: Collection[str], known: Sequence[str]) -> list[list[str]]:
    """Writes `members` as `[first, last]` pairs, one for each unbroken run in `known`."""
    runs = [list(run) for inside, run in groupby(known, members.__contains__) if inside]
    return [[run[0], run[-1]] for run in runs]


def from_ranges(ranges: Sequence[Sequence[str]], known: Sequence[str]) -> list[str]:
    """Lists the releases of `known` that lie in one of `ranges`."""
    bounds = [(order(first), order(last)) for first, last in ranges]
    return [each for each in known if any(low <= order(each) <= high for low, high in bounds)]
