"""What one release declares, before it is merged with any other."""

from dataclasses import dataclass, field
from typing import Any

Facts = dict[str, Any]
"""A flag or inner key, under the field names of the catalog: `name`, `type`, `choices`..."""

Section = tuple[str, ...]
"""The path to one list of a catalog file, such as `("nested", "EPLBConfig")`."""


class CatalogError(Exception):
    """A fault in the wheel, the catalog or the call, worded for the user."""


@dataclass
class Release:
    """The flags and variables of one wheel."""

    version: str
    sections: dict[Section, list[Facts]]
    variables: list[str] | None = None
    engine_pins: dict[str, str] | None = None
    rejected: dict[str, str | None] = field(default_factory=dict)
    """Names that the parser registers only to refuse them, with what to write instead."""
