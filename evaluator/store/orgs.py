"""Organizations. There is no table of them: one exists once it has a key or any data."""

from collections.abc import Collection

from ..db import Transaction
from ..settings import DEFAULT_ORG, SettingError
from .distinct import distinct


class MisspeltOrg(ValueError):
    """A name would start a new organization that differs from another only in case."""


def list_orgs(tx: Transaction) -> set[str]:
    keyed = {org for (org,) in tx.all("SELECT DISTINCT org FROM api_keys")}
    return keyed.union(distinct(tx, "sessions", "org"), distinct(tx, "traces", "org"))


def named(name: str, orgs: Collection[str]) -> list[str]:
    """Find the organization of this name, or else those that differ from it only in case."""
    return [name] if name in orgs else sorted(org for org in orgs if org.lower() == name.lower())


def check_spelling(tx: Transaction, name: str, planned: Collection[str] = ()) -> None:
    """`planned` are those in EVALUATOR_ORGS, which may have no key or data yet.

    An older database may hold two that differ only in case. Each still goes by its exact name.
    """
    alike = named(name, {DEFAULT_ORG, *list_orgs(tx)}) or named(name, planned)
    if alike and name not in alike:
        raise MisspeltOrg(f"the organization is spelled {' or '.join(alike)}, not {name}")


def check_planned(tx: Transaction, planned: Collection[str]) -> None:
    """Check each name in EVALUATOR_ORGS against the store and the other names."""
    for name in planned:
        try:
            check_spelling(tx, name, set(planned) - {name})
        except MisspeltOrg as error:
            raise SettingError(f"EVALUATOR_ORGS: {error}") from None


def has_sessions(tx: Transaction, org: str) -> bool:
    return bool(tx.all("SELECT 1 FROM sessions WHERE org = :org LIMIT 1", org=org))
