"""Every EVALUATOR_ variable: its default, its parser and its range."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from .patterns import read_patterns
from .times import SECOND, parse_span
from .web.auth import check_token

DEFAULT_ORG = "default"
_YEAR_SECS = 365 * 86400


class SettingError(ValueError):
    """The message names the variable."""


def parse_org(text: str, name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", text, re.ASCII):
        raise ValueError(f"{name} takes up to 64 letters, digits, dots, dashes and underscores")
    return text


def _orgs(text: str, name: str) -> tuple[str, ...]:
    return tuple(parse_org(org.strip(), name) for org in text.strip(", ").split(","))


def _keys(text: str, name: str) -> tuple[str, ...]:
    return tuple(filter(None, (key.strip() for key in text.split(","))))


def _url(text: str, name: str) -> str:
    from .web.client import check_url

    return check_url(text.strip(), name)


def _whole_url(text: str, name: str) -> str:
    from .web.client import check_url

    check_url(text.strip(), name, keep_query=True)
    return text.strip()


def _file(text: str, name: str) -> str:
    if not os.path.isfile(text):
        raise ValueError(f"{name} names no file: {text!r}")
    return text


def _span(text: str, name: str) -> int:
    with suppress(ValueError):
        if (span := parse_span(text)) >= SECOND:
            return span
    raise ValueError(f"{name} must be a duration of at least 1s, such as 90d, not {text!r}")


def _families(text: str, name: str) -> tuple[str, ...]:
    chosen = tuple(word.strip() for word in text.lower().strip(", ").split(","))
    if chosen != ("none",) and not {"secrets", "cards", "emails"}.issuperset(chosen):
        raise ValueError(f"{name} is none, or a comma list of secrets, cards and emails: {text!r}")
    return chosen


def _floors(text: str, name: str) -> tuple[tuple[str, float], ...]:
    floors = {}
    for part in text.strip(", ").split(","):
        key, _, floor = (word.strip() for word in part.rpartition("="))
        if not key or key in floors:
            raise ValueError(f"{name} takes each key once, as in policy=1,tone=0.5, not {part!r}")
        floors[key] = _number(float, -(10**15), 10**15)(floor, f"{key!r} in {name}")
    return tuple(floors.items())


def _long_key(text: str, name: str) -> str:
    if len(text) < 32 or not text.isascii():
        raise ValueError(f"{name} takes at least 32 random ASCII characters")
    return text


def _number(kind: type, least: float, most: float) -> Callable[[str, str], Any]:
    def parse(text: str, name: str) -> Any:
        try:
            if least <= (number := kind(text)) <= most:
                return number
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise ValueError(f"{name} must be {noun} from {least:,} to {most:,}, not {text!r}")

    return parse


def _setting(default: Any, parse: Callable[[str, str], Any], *, secret: bool = False) -> Any:
    return field(default=default, repr=not secret, metadata={"parse": parse})


@dataclass(frozen=True)
class Settings:
    """Each field is read from EVALUATOR_ and its name in capitals."""

    db: str = _setting("evaluator.db", lambda text, name: text, secret=True)
    endpoint: str | None = _setting(None, _url)
    token: str | None = _setting(None, check_token, secret=True)
    ca_file: str | None = _setting(None, _file)
    workers: int = _setting(2, _number(int, 1, 256))
    claim_batch: int = _setting(4, _number(int, 1, 256))
    polling_interval_secs: float = _setting(10, _number(float, 0.001, _YEAR_SECS))
    request_timeout_ms: int = _setting(30_000, _number(int, 1, 86_400_000))
    max_attempts: int = _setting(5, _number(int, 1, 1_000_000))
    config_refresh_secs: float = _setting(300, _number(float, 0.001, _YEAR_SECS))
    max_poll_duration_secs: float = _setting(3600, _number(float, 0.001, _YEAR_SECS))
    settle_secs: float = _setting(2, _number(float, 0, _YEAR_SECS))
    alert_below: tuple[tuple[str, float], ...] = _setting((), _floors)
    retention: int | None = _setting(None, _span)
    orgs: tuple[str, ...] | None = _setting(None, _orgs)
    admin_key: str | None = _setting(None, check_token, secret=True)
    alert_url: str | None = _setting(None, _whole_url, secret=True)
    prices: str | None = _setting(None, _file)
    lower_is_better: tuple[str, ...] = _setting((), _keys)
    redact: tuple[str, ...] = _setting(("secrets",), _families)
    redact_file: tuple[tuple[str, re.Pattern[str]], ...] = _setting((), read_patterns)
    redact_key: str | None = _setting(None, _long_key, secret=True)

    @classmethod
    def read(cls, *only: str, environ: Mapping[str, str] = os.environ) -> "Settings":
        """All fields, or `only` these. Empty means unset, but an empty secret is an error."""
        values = {}
        for setting in fields(cls):
            name, parse = f"EVALUATOR_{setting.name.upper()}", setting.metadata["parse"]
            text = environ.get(name) if not only or setting.name in only else None
            if text or (text is not None and parse in (check_token, _long_key)):
                try:
                    values[setting.name] = parse(text, name)
                except ValueError as error:
                    raise SettingError(str(error)) from None
        return cls(**values)

    def evaluates(self, org: str) -> bool:
        return self.orgs is None or org in self.orgs
