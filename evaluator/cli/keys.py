"""`keys create`, `keys list` and `keys revoke`."""

import shlex

from ..invocation import command_line
from ..store import keys
from ..times import clock
from . import command, terminal
from .command import Arguments, Failure, Parser, UsageError


def define(parser: Parser) -> None:
    parser.add_argument("action", choices=("create", "list", "revoke"))
    parser.add_argument("name", nargs="?", metavar="NAME")
    reach = parser.add_mutually_exclusive_group()
    reach.add_argument(
        "--admin", action="store_true", help="every permission, in every organization"
    )
    reach.add_argument(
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
        "keys create owner --admin",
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
            secret = keys.create(
                tx, arguments.org, arguments.name, permissions, is_admin=arguments.admin
            )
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
        create = command_line("keys create NAME", arguments.org)
        terminal.say(f"No keys in {arguments.org}. Make one with `{create}`.")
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
    name, org = arguments.name, arguments.org
    with command.store(arguments).write() as tx:
        revoked, others = keys.revoke(tx, org, name), keys.orgs_with(tx, name)
    for other in others:
        revoke = command_line(f"keys revoke {shlex.quote(name)}", other)
        terminal.warn(f"A key of that name is live in {other}; `{revoke}` revokes it.")
    if not revoked:
        raise Failure(f"{org} has no live key named {name!r}")
    terminal.say(f"Revoked {name} in the organization {org}.")
