"""`keys create`, `keys list` and `keys revoke`."""

from ..store import keys
from . import command, terminal
from .command import Arguments, Failure, Parser, UsageError
from .tables import clock


def define(parser: Parser) -> None:
    parser.add_argument("action", choices=("create", "list", "revoke"))
    parser.add_argument("name", nargs="?", metavar="NAME")
    parser.add_argument(
        "--permission",
        metavar="P",
        action="append",
        choices=keys.PERMISSIONS,
        help=f"repeatable (default: all of {', '.join(keys.PERMISSIONS)})",
    )
    command.add_json_option(parser)
    command.add_store_options(parser)
    command.runs(
        parser,
        manage_keys,
        "keys create collector --permission events:add",
        "keys list",
        "keys revoke collector",
    )


def manage_keys(arguments: Arguments) -> None:
    if (arguments.name is None) != (arguments.action == "list"):
        raise UsageError("expected keys create NAME, keys list or keys revoke NAME")
    {"create": _create, "list": _list, "revoke": _revoke}[arguments.action](arguments)


def _create(arguments: Arguments) -> None:
    try:
        with command.store(arguments).write() as tx:
            permissions = arguments.permission or keys.PERMISSIONS
            secret = keys.create(tx, arguments.org, arguments.name, permissions)
    except ValueError as error:
        raise Failure(str(error)) from None
    if arguments.json:
        terminal.print_json({"name": arguments.name, "org": arguments.org, "key": secret})
    else:
        terminal.say(secret)
    terminal.warn("Keep this key now: only its hash is stored.")


def _list(arguments: Arguments) -> None:
    with command.store(arguments).read() as tx:
        found = keys.listing(tx, arguments.org)
    if arguments.json:
        terminal.print_listing("keys", found, lambda: {"next_cursor": None})
    elif not found:
        terminal.say(f"No keys in {arguments.org}. Make one with `evaluator keys create NAME`.")
    else:
        rows = [
            [
                key["name"],
                "admin" if key["is_admin"] else ", ".join(key["permissions"]),
                *(clock(key[name] or "") for name in ("created_at", "revoked_at")),
            ]
            for key in found
        ]
        terminal.table(["name", "permissions", "created (UTC)", "revoked (UTC)"], rows)


def _revoke(arguments: Arguments) -> None:
    with command.store(arguments).write() as tx:
        if not keys.revoke(tx, arguments.org, arguments.name):
            raise Failure(f"{arguments.org} has no live key named {arguments.name!r}")
    terminal.say(f"Revoked {arguments.name}.")
