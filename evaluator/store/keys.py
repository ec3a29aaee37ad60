"""API keys and dashboard sign-ins. Only digests are stored.

Secrets are 256 random bits, so a fast hash is enough.
"""

import hashlib
import hmac
import secrets
from collections.abc import Iterable
from typing import NamedTuple

from ..db import Transaction
from ..text import storable
from ..times import DAY, format_time
from .results import Json

PERMISSIONS = ("events:add", "events:read", "evaluations:read", "evaluations:trigger", "labels:add")
SIGN_IN_LASTS = 7 * DAY
_SETTINGS_KEY_ID = 0


class Key(NamedTuple):
    id: int
    digest: str
    org: str
    permissions: frozenset[str]
    is_admin: bool
    name: str


def digest(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


def admin_key(secret: str, org: str) -> Key:
    """Make the key for EVALUATOR_ADMIN_KEY, which is never stored."""
    hashed = digest(secret.encode())
    return Key(_SETTINGS_KEY_ID, hashed, org, frozenset(PERMISSIONS), True, "admin")


def create(
    tx: Transaction, org: str, name: str, permissions: Iterable[str], *, is_admin: bool = False
) -> str:
    """Return the key, which cannot be shown again."""
    tx.exclude("keys")
    name = storable(name.strip())
    if not 0 < len(name) <= 100:
        raise ValueError("a key's name takes 1 to 100 characters")
    if org in orgs_with(tx, name):
        raise ValueError(f"a key named {name!r} exists already; revoke it or pick another name")
    secret = f"evk_{secrets.token_hex(32)}"
    allowed = ",".join(sorted(set(permissions)))
    row = (org, name, digest(secret.encode()), allowed, int(is_admin), tx.now)
    tx.insert("api_keys", "org, name, digest, permissions, is_admin, created_at", [row])
    return secret


def create_first(tx: Transaction, org: str) -> str | None:
    """Create an admin key, if there has never been a key."""
    tx.exclude("keys")
    if tx.all("SELECT 1 FROM api_keys LIMIT 1"):
        return None
    return create(tx, org, "admin", PERMISSIONS, is_admin=True)


def has_admin(tx: Transaction) -> bool:
    return bool(tx.all("SELECT 1 FROM api_keys WHERE is_admin = 1 AND revoked_at IS NULL LIMIT 1"))


def orgs_with(tx: Transaction, name: str) -> list[str]:
    """List the organizations that have a live key of this name."""
    sql = "SELECT org FROM api_keys WHERE name = :name AND revoked_at IS NULL"
    return sorted(org for (org,) in tx.all(sql, name=storable(name)))


def listing(tx: Transaction, org: str) -> list[Json]:
    rows = tx.all(
        "SELECT name, permissions, is_admin, created_at, revoked_at FROM api_keys"
        " WHERE org = :org ORDER BY id DESC",
        org=org,
    )
    return [
        {
            "name": name,
            "org": org,
            "permissions": permissions.split(","),
            "is_admin": bool(is_admin),
            "created_at": format_time(created_at),
            "revoked_at": revoked_at and format_time(revoked_at),
        }
        for name, permissions, is_admin, created_at, revoked_at in rows
    ]


def revoke(tx: Transaction, org: str, name: str) -> bool:
    sql = (
        "UPDATE api_keys SET revoked_at = :now"
        " WHERE org = :org AND name = :name AND revoked_at IS NULL"
    )
    return tx.run(sql, now=tx.now, org=org, name=storable(name)) > 0


def find(tx: Transaction, secret: bytes, admin: Key | None) -> Key | None:
    presented = digest(secret)
    if admin and hmac.compare_digest(presented, admin.digest):
        return admin
    return _stored(tx, "digest", presented)


def sign_in(tx: Transaction, key: Key, org: str) -> str:
    """Return a token that stands for the key until it expires or the key is revoked."""
    token = secrets.token_hex(32)
    tx.run("DELETE FROM sign_ins WHERE expires_at < :now", now=tx.now)
    row = (digest(token.encode()), org, key.id, _proof(token, key), tx.now + SIGN_IN_LASTS)
    tx.insert("sign_ins", "digest, org, api_key, proof, expires_at", [row])
    return token


def signed_in(tx: Transaction, token: str, admin: Key | None) -> Key | None:
    """Find the key behind a token, with the organization that was signed in to."""
    sql = "SELECT org, api_key, proof FROM sign_ins WHERE digest = :it AND expires_at > :now"
    for org, key_id, proof in tx.all(sql, it=digest(token.encode()), now=tx.now):
        key = admin if key_id == _SETTINGS_KEY_ID else _stored(tx, "id", key_id)
        if key and hmac.compare_digest(proof, _proof(token, key)):
            return key._replace(org=org)
    return None


def move_sign_in(tx: Transaction, token: str, org: str) -> None:
    tx.run("UPDATE sign_ins SET org = :org WHERE digest = :it", org=org, it=digest(token.encode()))


def sign_out(tx: Transaction, token: str) -> None:
    tx.run("DELETE FROM sign_ins WHERE digest = :it", it=digest(token.encode()))


def _proof(token: str, key: Key) -> str:
    """Tie a sign-in to its key, so that changing EVALUATOR_ADMIN_KEY ends the old one's."""
    return digest(f"{token} {key.digest}".encode())


def _stored(tx: Transaction, column: str, value: object) -> Key | None:
    sql = (
        "SELECT id, digest, org, permissions, is_admin, name FROM api_keys"
        f" WHERE {column} = :it AND revoked_at IS NULL"
    )
    for number, hashed, org, permissions, is_admin, name in tx.all(sql, it=value):
        return Key(number, hashed, org, frozenset(permissions.split(",")), bool(is_admin), name)
    return None
