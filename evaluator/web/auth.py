"""Bearer tokens."""

import hmac

from .messages import HttpError, Request


def check_token(token: str | None, name: str) -> str | None:
    """Refuse at start a token that no header could carry. The message never shows it."""
    if token is None:
        return None
    if not isinstance(token, str) or not token.strip():
        raise ValueError(f"{name} is empty: give it a secret, or leave it unset")
    if not token.isprintable() or token != token.strip():
        raise ValueError(f"{name} has a line break, a control character or a space at one end")
    return token


def authorization(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token.encode().decode('latin-1')}"} if token else {}


def bearer(request: Request) -> bytes:
    scheme, _, token = request.header("authorization").partition(" ")
    return token.encode("latin-1", "replace").strip() if scheme.lower() == "bearer" else b""


def same_secret(presented: bytes, secret: str) -> bool:
    return hmac.compare_digest(presented, secret.encode())


def unauthorized(reason: str) -> HttpError:
    return HttpError(401, reason, ("WWW-Authenticate", "Bearer"))


def is_local(request: Request) -> bool:
    """Whether the caller is on this host. One that a local proxy forwarded is not."""
    if any(map(request.header, ("forwarded", "x-forwarded-for", "x-real-ip"))):
        return False
    if request.peer == "127.0.0.1":
        return True
    import ipaddress  # Few services need it, and it is slow to import.

    try:
        return ipaddress.ip_address(request.peer.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
