"""The random key of a database's placeholders. It is made once, with its table."""

import os
from weakref import WeakKeyDictionary

from ..db import Database, Transaction
from ..ingest.redacting import configured_redactor
from ..trace.redaction import Redactor

_redactors: WeakKeyDictionary[Database, Redactor] = WeakKeyDictionary()


def create_key(tx: Transaction) -> None:
    tx.run("CREATE TABLE redaction_key (secret TEXT NOT NULL)")
    tx.insert("redaction_key", "secret", [(os.urandom(32).hex(),)])


def redactor_for(db: Database) -> Redactor:
    """Neither the key nor the settings change while a database is open."""
    if db not in _redactors:
        with db.read() as tx:
            _redactors[db] = configured_redactor(key_in(tx))
    return _redactors[db]


def key_in(tx: Transaction) -> bytes:
    ((secret,),) = tx.all("SELECT secret FROM redaction_key")
    return bytes.fromhex(secret)
