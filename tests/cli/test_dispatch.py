from evaluator.store import open_store

from ..support.data import ended, put


def test_dispatch_can_be_held_to_one_organization_and_an_id_may_look_like_an_option(
    cli, monkeypatch
):
    monkeypatch.setenv("EVALUATOR_SETTLE_SECS", "0")
    for org in "ab":
        put(open_store("evaluator.db"), ended("-x"), org)
    cli("dispatch", "--drain", "--app=evaluator:app", "--org=a")
    found = [cli("sessions", "--json", "--org", org, "--", "-x").json for org in "ab"]
    assert [len(session["evaluations"]) for session in found] == [1, 0]
    assert cli("export", "--org=a", "--", "-x").json["session_id"] == "-x"
