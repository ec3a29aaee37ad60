"""The operator's records. Each function takes a transaction or a database, and an organization."""

import os

from ..db import Database
from .refresh import catch_up
from .schema import SCHEMA


def open_store(location: str | os.PathLike[str], *, erasing: bool = False) -> Database:
    db = Database(location, SCHEMA, erasing=erasing)
    if db.was_migrated:
        catch_up(db)
    return db
