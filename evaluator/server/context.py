"""One request, with all that a handler needs to answer it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qs

from ..db import Database
from ..settings import Settings
from ..store import filters
from ..store.filters import Field, Filter
from ..store.reports.usage import Price
from ..text import shorten
from ..web.auth import same_secret
from ..web.messages import HttpError
from ..web.wsgi import WsgiRequest
from .access import Access, Caller

_MAX_FORM_BYTES = 16 * 1024
_MAX_FIELDS = 300
_NOBODY = Caller("", frozenset())


class Fields:
    """A query or a form. Only `given` has the empty values, which a form sends for blank fields."""

    def __init__(self, encoded: str) -> None:
        try:
            self.given = parse_qs(encoded, keep_blank_values=True, max_num_fields=_MAX_FIELDS)
        except ValueError:
            raise HttpError(400, f"at most {_MAX_FIELDS} parameters can be given") from None
        self.values = {name: [*filter(None, it)] for name, it in self.given.items() if any(it)}

    def all(self, name: str) -> list[str]:
        return self.values.get(name, [])

    def one(self, name: str, default: str = "") -> str:
        if len(set(self.all(name))) > 1:
            raise HttpError(400, f"{name}: given more than once")
        return next(iter(self.all(name)), default)

    def choice(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        chosen = self.one(name, choices[0]).lower()
        if chosen not in choices:
            raise HttpError(400, f"{name}: expected {' or '.join(choices)}")
        return chosen

    def number(self, name: str, default: int, most: int = 10**15) -> int:
        """Read a whole number above 0. One above `most` is taken as `most`."""
        text = self.one(name, str(default)).lstrip("0")
        if not (text.isascii() and text.isdigit()):
            raise HttpError(400, f"{name}: expected a whole number above 0")
        return min(int(text[:20]), most)

    def allow(self, *names: str) -> "Fields":
        """Refuse any other parameter: ignoring a filter would give a wrong answer."""
        for name in self.values.keys() - set(names):
            takes = ", ".join(names) or "none"
            raise HttpError(400, f"{shorten(name, 40)}: not supported; this route takes {takes}")
        return self


_NO_FIELDS = Fields("")


@dataclass
class Context:
    request: WsgiRequest
    db: Database
    settings: Settings
    prices: Mapping[str, Price]
    access: Access
    caller: Caller = _NOBODY
    form: Fields = _NO_FIELDS
    own_parameters: tuple[str, ...] | None = None  # A page sets these as it reads its filters.

    @property
    def org(self) -> str:
        return self.caller.org

    @property
    def url(self) -> str:
        """This is the server's address, as the caller reached it."""
        request = self.request
        scheme = request.header("x-forwarded-proto") or request.environ.get("wsgi.url_scheme")
        return f"{'https' if scheme == 'https' else 'http'}://{request.header('host')}"

    @cached_property
    def query(self) -> Fields:
        return Fields(self.request.query)

    def read_filter(self, given: Iterable[tuple[Field, str, list[str]]]) -> Filter:
        """Parse the filter, and refuse one that would reveal what the caller may not read."""
        used = [(field, name, values) for field, name, values in given if values]
        for field, _, _ in used:
            if field.permission:
                self.caller.require(field.permission)
        return filters.read(self.org, used)

    def read_form(self) -> None:
        """Refuse a POST that another site made the browser send."""
        self.form = Fields(self.request.read(_MAX_FORM_BYTES).decode(errors="replace"))
        site, origin = self.request.header("sec-fetch-site"), self.request.header("origin")
        if site:
            foreign = site not in ("same-origin", "none")
        else:
            foreign = bool(origin) and origin.partition("://")[2] != self.request.header("host")
        forged = self.caller.token and not same_secret(
            self.form.one("csrf").encode(), self.caller.csrf
        )
        if foreign or forged:
            raise HttpError(
                403, "this form is out of date or came from another site; reload the page"
            )
