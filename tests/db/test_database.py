import time

import pytest

from evaluator.db import BadData, DatabaseError
from evaluator.store import open_store


@pytest.mark.parametrize("row", [("\ud800", 1), ("acme", 2**70)])
def test_a_refused_value_is_bad_data_and_the_next_is_taken(db, row):
    sql = "INSERT INTO event_ids VALUES (:org, :last)"
    with pytest.raises(BadData), db.write() as tx:
        tx.run(sql, org=row[0], last=row[1])
    with db.write() as tx:
        assert tx.run(sql, org="acme", last=1) == 1


def test_a_fault_of_the_database_is_not_bad_data(db):
    with pytest.raises(DatabaseError) as caught, db.write() as tx:
        tx.run("DELETE FROM no_such_table")
    assert not isinstance(caught.value, BadData)


def test_checking_waits_for_no_writer(db):
    with db.write() as tx:
        tx.run("UPDATE schema_versions SET version = version")
        started = time.monotonic()
        db.check_writable()
        db.check_writable()
        assert time.monotonic() - started < 3


@pytest.mark.postgres
def test_a_read_only_server_is_not_writable(cluster):
    url = cluster.new_database()
    open_store(url).close()
    db = open_store(
        f"{url}{'&' if '?' in url else '?'}options=-cdefault_transaction_read_only%3Don"
    )
    with pytest.raises(DatabaseError, match="read-only"):
        db.check_writable()
    db.close()
