"""`erasures`: who erased how many sessions, and when."""

from ..store.erasure import list_erasures
from ..times import clock, format_time
from . import command, terminal
from .command import Arguments, Parser


def define(parser: Parser) -> None:
    command.add_json_option(parser)
    command.add_store_options(parser)
    command.runs(parser, erasures, "erasures --json")


def erasures(arguments: Arguments) -> None:
    with command.store(arguments).read() as tx:
        found = list_erasures(tx, arguments.org)
    if arguments.json:
        rows = (it._asdict() | {"erased_at": format_time(it.erased_at)} for it in found)
        terminal.print_listing("erasures", rows)
    elif found:
        lines = [
            [
                clock(format_time(it.erased_at)),
                it.erased_by,
                it.kind,
                f"{it.session_count:,}",
                "" if it.is_wiped else "not wiped from the files yet: run it again",
            ]
            for it in found
        ]
        terminal.table(["when (UTC)", "who", "how", "sessions", ""], lines, [3])
    else:
        terminal.say("No erasures.")
