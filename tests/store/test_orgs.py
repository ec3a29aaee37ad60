import pytest

from ..support.data import ended, put


@pytest.fixture(autouse=True)
def _acme(db, location, monkeypatch):
    monkeypatch.setenv("EVALUATOR_DB", location)
    put(db, ended("s"), "acme")


@pytest.mark.parametrize(
    "words", ["keys create k", "sessions", "dispatch --drain --app evaluator:app"]
)
def test_a_command_refuses_a_slip_of_case(cli, words):
    assert (
        "--org: the organization is spelled acme, not Acme"
        in cli(*words.split(), "--org=Acme", status=2).err
    )


def test_the_default_organization_exists_even_with_no_data(cli):
    assert "spelled default" in cli("keys", "create", "k", "--org=Default", status=2).err


@pytest.mark.parametrize("setting", ["Acme", "new,New"])
def test_the_setting_is_refused_for_a_slip_of_case(cli, monkeypatch, setting):
    monkeypatch.setenv("EVALUATOR_ORGS", setting)
    refusal = cli("dispatch", "--drain", "--app=evaluator:app", status=2).err
    assert "EVALUATOR_ORGS: the organization is spelled" in refusal


def test_an_organization_in_the_setting_has_its_spelling_before_it_has_data(cli, monkeypatch):
    monkeypatch.setenv("EVALUATOR_ORGS", "new")
    assert "spelled new" in cli("keys", "create", "k", "--org=New", status=2).err
    cli("keys", "create", "k", "--org=new")


def test_two_that_were_stored_before_the_rule_both_work(cli, db, monkeypatch):
    put(db, ended("t"), "Acme")
    monkeypatch.setenv("EVALUATOR_ORGS", "acme,Acme")
    for org, name in (("acme", "s"), ("Acme", "t")):
        (row,) = cli("sessions", "--json", "--org", org).json["sessions"]
        assert row["session_id"] == name
    assert "Acme or acme" in cli("sessions", "--org=ACME", status=2).err
