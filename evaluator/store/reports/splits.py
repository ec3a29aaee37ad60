"""The ways to choose a baseline and a candidate among the stored sessions."""

from dataclasses import replace
from typing import NamedTuple

from ...analysis.causes import META
from ...text import shorten, storable
from .. import metadata
from ..filters import Filter, FilterError


class Part(NamedTuple):
    """One side. With a `version`, a session's result is its latest under that version."""

    wanted: Filter
    version: str | None = None


class Split(NamedTuple):
    """`facet` is what the sides were chosen by, which is therefore no cause."""

    baseline: Part
    candidate: Part
    facet: str = ""


def split_at(wanted: Filter, at: int) -> Split:
    """The sessions that started before a time, against those that started at it or later."""
    since, until = wanted.started_from, wanted.started_until
    before = replace(wanted, started_until=at if until is None else min(at, until))
    after = replace(wanted, started_from=at if since is None else max(at, since))
    return Split(Part(before), Part(after))


def split_between(wanted: Filter, text: str, option: str) -> Split:
    """`text` is NAME=A,B, and `option` is what the user gave it as."""
    name, _, listed = storable(text).partition("=")
    values = [it.strip() for it in listed.split(",")]
    if not (name and len(values) == len(set(values)) == 2 and all(values)):
        raise FilterError(
            f"{option} {shorten(text, 60)!r}: expected NAME=A,B with two different values,"
            " as in release=1.4,1.5"
        )
    if name == "version":
        return Split(Part(wanted, values[0]), Part(wanted, values[1]), name)
    if name == "environment":
        allowed = wanted.session_environments
        sides = [replace(wanted, session_environments=[it]) for it in values]
    else:
        meta = name.removeprefix(META)
        name, allowed = META + meta, wanted.metadata.get(meta, ())
        values = [metadata.normalized(it) for it in values]
        sides = [replace(wanted, metadata={**wanted.metadata, meta: [it]}) for it in values]
    for value in values:
        if allowed and value not in allowed:
            raise FilterError(f"{option}: another filter leaves out {shorten(value, 60)!r}")
    return Split(Part(sides[0]), Part(sides[1]), name)
