"""Who is calling, for which organization, and what they may do."""

import hashlib
import re
from dataclasses import dataclass

from ..db import Database
from ..settings import DEFAULT_ORG, Settings, parse_org
from ..store import keys, orgs
from ..store.keys import Key
from ..text import listing, shorten
from ..times import SECOND
from ..web.auth import bearer, unauthorized
from ..web.messages import Header, HttpError
from ..web.wsgi import WsgiRequest


@dataclass(frozen=True)
class Caller:
    """`token` is the sign-in cookie, if that is how they came, and `name` is their key's."""

    org: str
    permissions: frozenset[str]
    token: str | None = None
    is_admin: bool = False
    name: str = ""

    def require(self, *any_of: str) -> None:
        if self.permissions.isdisjoint(any_of):
            raise HttpError(403, f"this key lacks the permission {' or '.join(any_of)}")

    @property
    def can_read_events(self) -> bool:
        """Whatever quotes an event, such as an error message or metadata, needs this too."""
        return "events:read" in self.permissions

    @property
    def can_switch(self) -> bool:
        """Only an admin's sign-in can move to another organization."""
        return self.is_admin and self.token is not None

    @property
    def csrf(self) -> str:
        """A form must carry this. Another site cannot read the cookie, so it cannot make it.

        It covers the organization, so that a tab left open in one cannot act on another.
        """
        return hashlib.sha256(f"form {self.token} {self.org}".encode()).hexdigest()


class Access:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._planned_orgs = settings.orgs or ()
        self._admin = (
            keys.admin_key(settings.admin_key, DEFAULT_ORG) if settings.admin_key else None
        )

    def identify(self, request: WsgiRequest, *, by_cookie: bool) -> Caller:
        secret, token = bearer(request), _cookie(request) if by_cookie else None
        if secret:
            key = self._find(secret)
            org = self._org_from_header(key, request.header("x-agenteye-org"))
            return Caller(org, key.permissions, is_admin=key.is_admin, name=key.name)
        if token:
            with self._db.read() as tx:
                if it := keys.signed_in(tx, token, self._admin):
                    return Caller(it.org, it.permissions, token, it.is_admin, it.name)
        raise unauthorized("send an API key as Authorization: Bearer KEY")

    def sign_in(self, request: WsgiRequest, secret: str, typed_org: str) -> Header:
        key = self._find(secret.encode())
        if typed_org and key.is_admin:
            org = self._existing_org(typed_org)
        elif typed_org.lower() in ("", key.org.lower()):
            org = key.org
        else:
            raise _other_org(key)
        Caller(org, key.permissions).require("evaluations:read")
        with self._db.write() as tx:
            # The new cookie replaces the browser's old one, which no sign-out could then reach.
            keys.sign_out(tx, _cookie(request) or "")
            token = keys.sign_in(tx, key, org)
        return _set_cookie(request, token, keys.SIGN_IN_LASTS // SECOND)

    def sign_out(self, request: WsgiRequest) -> Header:
        if token := _cookie(request):
            with self._db.write() as tx:
                keys.sign_out(tx, token)
        return _set_cookie(request, "", 0)

    def orgs_for(self, caller: Caller) -> list[str]:
        _require_switch(caller)
        return self._orgs()

    def switch(self, caller: Caller, typed_org: str) -> None:
        _require_switch(caller)
        org = self._existing_org(typed_org)
        with self._db.write() as tx:
            keys.move_sign_in(tx, caller.token or "", org)

    def _find(self, secret: bytes) -> Key:
        with self._db.read() as tx:
            key = keys.find(tx, secret, self._admin)
        if key is None:
            raise unauthorized("that key is unknown or revoked")
        return key

    def _orgs(self) -> list[str]:
        with self._db.read() as tx:
            known = {DEFAULT_ORG, *self._planned_orgs, *orgs.list_orgs(tx)}
        return sorted(known, key=lambda org: (org.lower(), org))

    def _existing_org(self, typed: str) -> str:
        known = self._orgs()
        alike = orgs.named(typed, known)
        if len(alike) != 1:
            choices = listing(alike or known)
            raise HttpError(400, f"no organization is named {shorten(typed, 64)}; try {choices}")
        return alike[0]

    def _org_from_header(self, key: Key, asked: str) -> str:
        """An admin may start a new organization here, but not by a slip of case."""
        if not asked or asked == key.org:
            return key.org
        if not key.is_admin:
            raise _other_org(key)
        try:
            parse_org(asked, "an organization's name")
            with self._db.read() as tx:
                orgs.check_spelling(tx, asked, self._planned_orgs)
        except ValueError as error:
            raise HttpError(400, str(error)) from None
        return asked


def _other_org(key: Key) -> HttpError:
    return HttpError(403, f"this key belongs to another organization, {key.org}")


def _require_switch(caller: Caller) -> None:
    if not caller.can_switch:
        raise HttpError(403, "only an admin who has signed in can change organization")


def _cookie_name(request: WsgiRequest) -> str:
    """A browser shares cookies between the ports of a host, so the name holds the port."""
    port = re.search(r":([0-9]{1,5})$", request.header("host"))
    return f"evaluator_sign_in_{port[1]}" if port else "evaluator_sign_in"


def _cookie(request: WsgiRequest) -> str | None:
    # http.cookies would give up on the whole header at another program's odd cookie.
    pairs = (part.strip().partition("=") for part in request.header("cookie").split(";"))
    ours = _cookie_name(request)
    return next((value for name, _, value in pairs if name == ours), None)


def _set_cookie(request: WsgiRequest, token: str, seconds: int) -> Header:
    schemes = request.environ.get("wsgi.url_scheme"), request.header("origin").partition(":")[0]
    secure = "; Secure" if "https" in schemes else ""
    attributes = f"Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
    return "Set-Cookie", f"{_cookie_name(request)}={token}; {attributes}"
