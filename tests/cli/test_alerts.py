from ..dispatch.test_webhooks import resolve
from ..store.test_alerts import cause, listed, raise_alert
from ..support.data import ended, put


def test_json_has_every_alert_or_the_open_ones(cli, db, location):
    resolve(db, raise_alert(db))
    raise_alert(db)
    assert cli("alerts", "--db", location, "--json").json == {"alerts": listed(db)}
    assert cli("alerts", "--db", location, "--json", "--open").json == {"alerts": listed(db)[:1]}
    assert "raise --limit" in cli("alerts", "--db", location, "--limit", 1).err


def test_the_table_shows_causes_and_examples_as_text(cli, db, location):
    put(db, ended("s1"))
    raise_alert(db, causes=[cause("\x1b[2J", "s1")], sessions=["s1"])
    _, first, why, examples = cli("alerts", "--db", location).out.splitlines()
    assert first.split()[2:] == ["open", "drop", "fell"]
    assert why.strip() == r"50% of it goes with sessions where `customer` is '\x1b[2J'."
    assert examples.strip() == "Examples: s1"


def test_a_test_needs_a_url(cli):
    assert "set EVALUATOR_ALERT_URL" in cli("alerts", "--test", status=2).err
