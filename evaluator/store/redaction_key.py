"""The random key of a database's placeholders. It is made once, with its table."""

import os

from ..db import Transaction


def create_key(tx: Transaction) -> None:
    tx.run("CREATE TABLE redaction_key (secret TEXT NOT NULL)")
    tx.insert("redaction_key", "secret", [(os.urandom(32).hex(),)])


def key_in(tx: Transaction) -> bytes:
    ((secret,),) = tx.all("SELECT secret FROM redaction_key")
    return bytes.fromhex(secret)
