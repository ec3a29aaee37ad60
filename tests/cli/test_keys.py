from pathlib import Path


def test_keys(cli):
    key = cli("keys", "create", "ci", "--permission", "events:add").out.removesuffix("\n")
    assert key.isprintable() and " " not in key
    assert "exists already" in cli("keys", "create", "ci", status=1).err
    listed = cli("keys", "list").out
    assert "events:add" in listed and "events:read" not in listed
    cli("keys", "revoke", "ci")
    cli("keys", "revoke", "ci", status=1)
    assert not any(key.encode() in path.read_bytes() for path in Path().iterdir())
