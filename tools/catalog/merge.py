"""Puts one release into a catalog."""

from . import history, store
from .release import Facts, Release
from .versions import from_ranges, order, to_ranges

DECLARED = (
    *("type", "item", "schema", "negatable", "value_optional", "ge", "gt", "le", "lt"),
    *("choices", "choices_dynamic", "default", "default_computed"),
    *("deprecated", "no_effect_or_error", "dest", "group", "env"),
)
"""The fields that a wheel always decides. The others, if it is silent, stay as they were edited."""


def add(catalog: store.Catalog, release: Release) -> None:
    """Adds the release, or replaces it if the catalog already has it."""
    others = [each for each in catalog["versions_read"] if each != release.version]
    known = sorted([*others, release.version], key=order)
    existing = dict(store.sections(catalog))
    for section in existing | release.sections:
        entries = _merge(existing.get(section, []), release.sections.get(section, []), release, known)
        parent = catalog.setdefault(section[0], {}) if len(section) > 1 else catalog
        parent[section[-1]] = entries
    if "nested" in catalog:
        catalog["nested"] = dict(sorted(catalog["nested"].items()))
    if release.variables is not None:
        lives = {each["name"]: from_ranges(each["versions"], others) for each in catalog["env"]}
        for name in release.variables:
            lives.setdefault(name, []).append(release.version)
        catalog["env"] = [
            {"name": name, "versions": to_ranges(life, known)} for name, life in sorted(lives.items()) if life
        ]
    if release.engine_pins is not None:
        pins = catalog["engine_pins"] | {release.version: release.engine_pins}
        catalog["engine_pins"] = {each: pins[each] for each in known if each in pins}
    catalog |= {"newest": known[-1], "versions_read": known}


def pair(entries: list[Facts], flags: list[Facts]) -> list[tuple[Facts | None, Facts | None]]:
    """Pairs entries with a release's flags by name, else by a spelling that they share."""
    unpaired = {flag["name"]: flag for flag in flags}
    partners = {entry["name"]: unpaired.pop(entry["name"], None) for entry in entries}
    for entry in entries:
        if partners[entry["name"]] is None:
            spellings = {entry["name"], *entry["aliases"]}
            for name, flag in unpaired.items():
                if spellings & {name, *flag["aliases"]}:
                    partners[entry["name"]] = unpaired.pop(name)
                    break
    # An alias that has an entry of its own stays there, or one spelling would lead to two entries.
    for name, partner in partners.items():
        for alias in partner["aliases"] if partner else []:
            if alias in partners and partners[alias] is None and (flag := partners[name] or {}):
                partners[alias] = flag | {"name": alias, "aliases": []}
                partners[name] = flag | {"aliases": [a for a in flag["aliases"] if a != alias]}
    paired: list[tuple[Facts | None, Facts | None]]
    paired = [(entry, partners[entry["name"]]) for entry in entries]
    return paired + [(None, flag) for flag in unpaired.values()]


def _merge(entries: list[Facts], flags: list[Facts], release: Release, known: list[str]) -> list[Facts]:
    version = release.version
    others = [each for each in known if each != version]
    merged = []
    for entry, flag in pair(entries, flags):
        states = history.unfold(entry, others) if entry else {}
        facts = entry or {}
        if flag:
            if all(order(each) < order(version) for each in states):
                kept = {k: v for k, v in facts.items() if k in flag or k not in DECLARED}
                facts = kept | flag | {"aliases": [*facts.get("aliases", []), *flag["aliases"]]}
                # A person's wording of the successor is worth more than the engine's.
                facts |= {"replacement": kept["replacement"]} if "replacement" in kept else {}
            states[version] = history.State.of(flag)
        if states:
            merged.append(_reject(history.fold(facts, states, known), release))
    return sorted(merged, key=lambda entry: entry["name"])


def _reject(entry: Facts, release: Release) -> Facts:
    """Notes the first release that refuses a flag by name."""
    if entry["name"] not in release.rejected:
        return entry
    since = min(entry.get("rejected_since", release.version), release.version, key=order)
    replacement = entry.get("replacement") or release.rejected[entry["name"]]
    return entry | {"rejected_since": since, "replacement": replacement}
