"""The operator's HTTP side: the /v1 API and the dashboard, as `evaluator.server:app`."""

import sys

from ..settings import DEFAULT_ORG, Settings
from ..store import open_store, orgs
from .application import Operator

app: Operator


def __getattr__(name: str) -> Operator:
    """Build `app` on first use, since that opens the database."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    settings = Settings.read()
    db = open_store(settings.db)
    with db.read() as tx:
        orgs.check_planned(tx, settings.orgs or ())
    operator = globals()["app"] = Operator(db, settings)
    print(*operator.welcome(DEFAULT_ORG, "URL"), sep="\n", file=sys.stderr, flush=True)
    return operator
