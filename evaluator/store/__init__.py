"""The operator's records. Each function takes a transaction or a database, and an organization."""

import os

from ..db import Database
from .schema import SCHEMA


def open_store(location: str | os.PathLike[str]) -> Database:
    return Database(location, SCHEMA)
