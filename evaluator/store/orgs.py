"""Organizations. There is no table of them: one exists once it has a key or any data."""

from ..db import Transaction
from .where import distinct


def list_orgs(tx: Transaction) -> set[str]:
    keyed = {org for (org,) in tx.all("SELECT DISTINCT org FROM api_keys")}
    return keyed.union(distinct(tx, "sessions", "org"), distinct(tx, "traces", "org"))


def has_sessions(tx: Transaction, org: str) -> bool:
    return bool(tx.all("SELECT 1 FROM sessions WHERE org = :org LIMIT 1", org=org))
