"""Who is calling, for which organization, and what they may do."""

import hashlib
from dataclasses import dataclass

from ..db import Database
from ..settings import DEFAULT_ORG, Settings, parse_org
from ..store import keys
from ..store.keys import Key
from ..web.auth import bearer, unauthorized
from ..web.messages import Header, HttpError
from ..web.wsgi import WsgiRequest
from .connecting import exporter_settings

_COOKIE = "evaluator_sign_in"


@dataclass(frozen=True)
class Caller:
    """`token` is the sign-in cookie, if that is how they came."""

    org: str
    permissions: frozenset[str]
    token: str | None = None

    def require(self, *any_of: str) -> None:
        if self.permissions.isdisjoint(any_of):
            raise HttpError(403, f"this key lacks the permission {' or '.join(any_of)}")

    @property
    def csrf(self) -> str:
        """What a form must carry. Another site cannot read the cookie, so it cannot make this."""
        return hashlib.sha256(f"form {self.token}".encode()).hexdigest()


class Access:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._admin = (
            keys.admin_key(settings.admin_key, DEFAULT_ORG) if settings.admin_key else None
        )

    def welcome(self, org: str, url: str) -> list[str]:
        """How to sign in and connect an agent. With no key at all, this makes the first one."""
        secret = None
        if not self._admin:
            with self._db.write() as tx:
                secret = keys.create_first(tx, org)
        if secret:
            sign_in = f"Sign in with this admin key, which is shown only once: {secret}"
        elif self._admin:
            sign_in = "Sign in with EVALUATOR_ADMIN_KEY."
        else:
            sign_in = "Sign in with your key, or make one with `evaluator keys create NAME`."
        settings = [f"  {line}" for line in exporter_settings(url, secret or "KEY")]
        return [sign_in, "To send an agent's OpenTelemetry traces here, set:", *settings]

    def identify(self, request: WsgiRequest, *, by_cookie: bool) -> Caller:
        secret, token = bearer(request), _cookie(request) if by_cookie else None
        if secret:
            key = self._find(secret)
            return Caller(_org_for(key, request.header("x-agenteye-org")), key.permissions)
        if token:
            with self._db.read() as tx:
                if signed_in := keys.signed_in(tx, token, self._admin):
                    return Caller(signed_in.org, signed_in.permissions, token)
        raise unauthorized("send an API key as Authorization: Bearer KEY")

    def sign_in(self, request: WsgiRequest, secret: str, org: str) -> Header:
        key = self._find(secret.encode())
        org = _org_for(key, org)
        Caller(org, key.permissions).require("evaluations:read")
        with self._db.write() as tx:
            token = keys.sign_in(tx, key, org)
        return _set_cookie(request, token, keys.SIGN_IN_LASTS // 1_000_000)

    def sign_out(self, request: WsgiRequest, caller: Caller) -> Header:
        with self._db.write() as tx:
            keys.sign_out(tx, caller.token or "")
        return _set_cookie(request, "", 0)

    def _find(self, secret: bytes) -> Key:
        with self._db.read() as tx:
            key = keys.find(tx, secret, self._admin)
        if key is None:
            raise unauthorized("that key is unknown or revoked")
        return key


def _org_for(key: Key, asked: str) -> str:
    if not asked or asked == key.org:
        return key.org
    if not key.is_admin:
        raise HttpError(403, "this key belongs to another organization")
    try:
        return parse_org(asked, "an organization's name")
    except ValueError as error:
        raise HttpError(400, str(error)) from None


def _cookie(request: WsgiRequest) -> str | None:
    # Not http.cookies, which gives up on the whole header at another program's odd cookie.
    pairs = (part.strip().partition("=") for part in request.header("cookie").split(";"))
    return next((value for name, _, value in pairs if name == _COOKIE), None)


def _set_cookie(request: WsgiRequest, token: str, seconds: int) -> Header:
    schemes = request.environ.get("wsgi.url_scheme"), request.header("origin").partition(":")[0]
    secure = "; Secure" if "https" in schemes else ""
    return (
        "Set-Cookie",
        f"{_COOKIE}={token}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
    )
