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


def test_an_admin_key_cannot_have_fewer_permissions(cli):
    cli("keys", "create", "owner", "--admin", "--permission", "events:add", status=2)


def test_revoking_names_the_organization_and_any_namesake(cli):
    for org in ("default", "acme"):
        cli("keys", "create", "temp", "--org", org)
    done = cli("keys", "revoke", "temp")
    assert done.out == "Revoked temp in the organization default.\n"
    assert "keys revoke temp --org acme`" in done.err
    assert "live in acme" in cli("keys", "revoke", "temp", status=1).err
    assert cli("keys", "revoke", "temp", "--org", "acme").err == ""
