"""Lists where a wheel and the catalog disagree about a release."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from . import history, merge, store
from .release import Facts, Release
from .versions import from_ranges, order


def differences(catalog: store.Catalog, release: Release) -> Iterator[str]:
    """Gives one line for each fact that differs."""
    version = release.version
    existing = dict(store.sections(catalog))
    for section in existing | release.sections:
        place = " ".join(section)
        entries = [each for each in existing.get(section, []) if history.unfold(each, [version])]
        for entry, flag in merge.pair(entries, release.sections.get(section, [])):
            if entry and flag:
                stored, declared = _stored(entry, version), _declared(flag, entry, version)
                yield from _unequal(f"{place} {flag['name']}", stored, declared)
            else:
                yield from _one_sided(place, _names(entry), _names(flag))
    variables = catalog.get("env", [])
    listed = [each["name"] for each in variables if from_ranges(each["versions"], [version])]
    yield from _one_sided("env", listed, release.variables or [])
    refused = [
        entry["name"]
        for entry in catalog.get("flags", [])
        if "rejected_since" in entry and order(entry["rejected_since"]) <= order(version)
    ]
    yield from _one_sided("rejected", refused, release.rejected)
    pins = catalog.get("engine_pins", {}).get(version, {})
    yield from _unequal("engine_pins", pins, release.engine_pins or {})


def _stored(entry: Facts, version: str) -> Facts:
    return _comparable(history.unfold(entry, [version])[version], entry, entry["last"] == version)


def _declared(flag: Facts, entry: Facts, version: str) -> Facts:
    return _comparable(history.State.of(flag), flag, entry["last"] == version)


def _comparable(state: history.State, facts: Facts, is_last: bool) -> Facts:
    """The catalog knows the other declared fields only as of the flag's last release."""
    return {key: facts.get(key) for key in merge.DECLARED if is_last} | {
        "spellings": sorted(state.spellings),
        "type": state.type,
        "default": state.default,
        "choices": state.choices and sorted(set(map(str, state.choices))),
        "deprecated": state.deprecated,
    }


def _unequal(place: str, stored: dict[str, Any], declared: dict[str, Any]) -> Iterator[str]:
    for key in stored | declared:
        if stored.get(key) != declared.get(key):
            old, new = json.dumps(stored.get(key)), json.dumps(declared.get(key))
            yield f"{place}: `{key}` is {old} in the catalog and {new} in the wheel"


def _one_sided(place: str, stored: Iterable[str], declared: Iterable[str]) -> Iterator[str]:
    old, new = set(stored), set(declared)
    for name in sorted(old ^ new):
        yield f"{place} {name}: only in the {'catalog' if name in old else 'wheel'}"


def _names(facts: Facts | None) -> list[str]:
    return [facts["name"]] if facts else []
