"""Converts between a catalog entry and what each release said about the flag.

An entry holds the facts of the flag's last release and, only where releases differ, ranges and
histories. Adding a release unfolds the entry, puts the release in its place, and folds it again,
so the newest release, the oldest and one in between are all the same case.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from .release import Facts
from .versions import from_ranges, order, to_ranges

COMPUTED = "<computed>"


@dataclass(frozen=True)
class State:
    """The facts that the catalog keeps for every release, and not only for the last."""

    spellings: tuple[str, ...]
    type: str
    default: Any
    choices: list[Any] | None
    deprecated: bool

    @staticmethod
    def of(facts: Facts) -> "State":
        """Takes them from a flag as one release declares it."""
        return State(
            (facts["name"], *facts["aliases"]),
            facts["type"],
            COMPUTED if facts.get("default_computed") else facts.get("default"),
            facts.get("choices"),
            facts.get("deprecated", False),
        )


def unfold(entry: Facts, known: Sequence[str]) -> dict[str, State]:
    """Gives the flag's state in each release of `known` that has it."""
    last = State.of(entry)
    releases = from_ranges(entry.get("present", [[entry["first"], entry["last"]]]), known)
    unchecked = from_ranges(entry.get("choices_unchecked_in", []), known)
    listed = entry.get("choices") or entry.get("older_choices") or []
    gone = [text for text in entry.get("choice_versions", {}) if text not in map(str, listed)]
    choices = listed + [int(text) if _is_integer(text, listed) else text for text in gone]
    since = entry.get("deprecated_since")

    def valid(values: Sequence[Any], field: str, release: str) -> list[Any]:
        lives = entry.get(field, {})
        return [value for value in values if str(value) not in lives or from_ranges(lives[str(value)], [release])]

    return {
        release: State(
            tuple(valid(last.spellings, "spelling_versions", release)),
            _as_of(release, entry.get("type_history", []), last.type),
            _as_of(release, entry.get("default_history", []), last.default),
            None if release in unchecked else valid(choices, "choice_versions", release) or None,
            since is not None and order(since) <= order(release) and (last.deprecated or release != entry["last"]),
        )
        for release in releases
    }


def fold(entry: Facts, states: dict[str, State], known: Sequence[str]) -> Facts:
    """Gives `entry`, the facts of the flag's last release, with its bookkeeping made anew."""
    releases = [release for release in known if release in states]
    spellings = _lives({release: states[release].spellings for release in releases})
    choices = _lives({release: states[release].choices or [] for release in releases})
    checked = [release for release in releases if states[release].choices]
    unchecked = [release for release in releases if release not in checked]
    present = to_ranges(releases, known)
    others = [name for name in [*entry["aliases"], *spellings] if name != entry["name"]]

    def partial(lives: dict[Any, list[str]], whole: list[str]) -> dict[str, list[list[str]]]:
        return {str(value): to_ranges(life, known) for value, life in lives.items() if life != whole}

    always = {
        "aliases": [name for name in dict.fromkeys(others) if name in spellings],
        "first": releases[0],
        "last": releases[-1],
        "in_newest": releases[-1] == known[-1],
    }
    when_needed = {
        "present": present if len(present) > 1 else None,
        "spelling_versions": partial(spellings, releases),
        "choice_versions": partial(choices, checked),
        "older_choices": list(choices) if releases[-1] in unchecked else None,
        "choices_unchecked_in": to_ranges(unchecked, known) if checked else None,
        "type_history": _changes([(release, states[release].type) for release in releases]),
        "default_history": _changes([(release, states[release].default) for release in releases]),
        "deprecated_since": next((each for each in releases if states[each].deprecated), None),
    }
    merged = entry | always | when_needed
    return {key: value for key, value in merged.items() if value or key not in when_needed}


def _lives(values_by_release: dict[str, Sequence[Any]]) -> dict[Any, list[str]]:
    """Turns the values of each release into the releases of each value."""
    lives: dict[Any, list[str]] = {}
    for release, values in values_by_release.items():
        for value in dict.fromkeys(values):
            lives.setdefault(value, []).append(release)
    return lives


def _changes(values: list[tuple[str, Any]]) -> list[list[Any]] | None:
    changes = [list(next(run)) for _, run in groupby(values, lambda pair: pair[1])]
    return changes if len(changes) > 1 else None


def _as_of(release: str, changes: list[list[Any]], unchanged: Any) -> Any:
    earlier = [value for since, value in changes if order(since) <= order(release)]
    return earlier[-1] if earlier else unchanged


def _is_integer(text: str, like: list[Any]) -> bool:
    """JSON keys are text, so a choice that is gone takes its type from those that are left."""
    return text.lstrip("-").isdigit() and any(isinstance(value, int) for value in like)
