"""Forward migrations. A schema's version is the number of its steps that have run."""

from collections.abc import Callable
from typing import NamedTuple

from .transaction import DatabaseError, Transaction

# SQL, whose statements end with a semicolon and a newline; or a run of SQL and functions.
Step = str | tuple[str | Callable[[Transaction], None], ...]


class Schema(NamedTuple):
    """A released step never changes: add another."""

    name: str
    steps: tuple[Step, ...]


def is_current(tx: Transaction, schema: Schema, database: str) -> bool:
    return _version(tx, schema, database) == len(schema.steps)


def migrate(tx: Transaction, schema: Schema, database: str) -> None:
    tx.exclude("migrations")
    tx.run("CREATE TABLE IF NOT EXISTS schema_versions (name TEXT PRIMARY KEY, version BIGINT)")
    for step in schema.steps[_version(tx, schema, database) :]:
        for part in [step] if isinstance(step, str) else step:
            if callable(part):
                part(tx)
            else:
                for statement in filter(str.strip, part.split(";\n")):
                    tx.run(statement)
    tx.run("DELETE FROM schema_versions WHERE name = :name", name=schema.name)
    tx.insert("schema_versions", "name, version", [(schema.name, len(schema.steps))])


def _version(tx: Transaction, schema: Schema, database: str) -> int:
    if not tx.has_table("schema_versions"):
        return 0
    rows = tx.all("SELECT version FROM schema_versions WHERE name = :name", name=schema.name)
    version: int = rows[0][0] if rows else 0
    if version > len(schema.steps):
        raise DatabaseError(
            f"{database}: written by a newer release (schema {version}; this one reads up to "
            f"{len(schema.steps)}). It is untouched: upgrade evaluator to open it."
        )
    return version
