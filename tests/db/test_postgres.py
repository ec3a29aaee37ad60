import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evaluator.db import DatabaseError
from evaluator.store import open_store

from ..support.data import ended, put
from ..support.processes import free_port, wait_for

pytestmark = pytest.mark.postgres


@pytest.fixture
def pooled(cluster):
    """A new database's URL, through PgBouncer in transaction mode with one server connection."""
    port, name = free_port(), cluster.new_database().rpartition("/")[2]
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={cluster.port} user=test\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        with subprocess.Popen([program, "-q", settings], user=user) as pooler:
            try:
                wait_for(listens)
                yield f"postgresql://test@127.0.0.1:{port}/{name}"
            finally:
                pooler.kill()


def test_clients_share_a_pooled_connection(pooled, cli):
    def client(number):
        db = open_store(pooled)
        added = sum(put(db, ended(f"s{number}-{n}")) for n in range(10))
        db.check_writable()
        db.close()
        return added

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(client, range(3))) == [20] * 3
    assert "30 new results" in cli("dispatch", "--drain", "--app=evaluator:app", "--db", pooled).out


def test_settings_hold_in_our_transactions_and_reach_no_other_client(pooled):
    import psycopg

    sql = "SELECT current_setting('enable_seqscan'), current_setting('lock_timeout')"
    db = open_store(pooled)
    with db.read() as tx:
        assert tx.all(sql) == [("off", "15s")]
    with psycopg.connect(pooled) as other:
        assert other.execute(sql).fetchall() == [("on", "0")]
    db.close()


def test_a_direct_connection_still_prepares_statements(cluster):
    db = open_store(cluster.new_database())
    with db.read() as tx:
        counts = [tx.all("SELECT COUNT(*) FROM pg_prepared_statements")[0][0] for _ in range(8)]
    assert counts[-1] > counts[0]
    db.close()


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_another_encoding_is_refused_with_the_fix(cluster, encoding):
    url = cluster.new_database("--encoding", encoding, "--locale=C", "--template=template0")
    with pytest.raises(DatabaseError, match=f"is {encoding}, .* --encoding=UTF8"):
        open_store(url)
