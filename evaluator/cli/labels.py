"""`labels`: list labels, or import them from a file."""

from functools import partial

from ..analysis.label_files import decoded, read_opinions
from ..invocation import command_line
from ..store import labels, sampling
from ..store.filter_values import require_value
from ..store.labels import BadLabel, Opinion
from ..store.results import Json
from ..store.session_keys import keys_by_id
from ..text import listing, plural, shorten
from ..times import clock
from . import command, listings, saved_results, tables, terminal
from .command import Arguments, Failure, Parser, UsageError
from .listings import Rows

_CSV_HEAD = ("session_id", "name", "label", "note", "author", "given_at", "is_random")
_IMPORTER = "import"


def define(parser: Parser) -> None:
    parser.add_argument("--name", help="only the labels of this name, or the name to import under")
    group = parser.add_argument_group("importing")
    group.add_argument(
        "--import", dest="file", metavar="FILE", help="CSV or JSON Lines of session_id and label"
    )
    group.add_argument(
        "--random", action="store_true", help="the file's sessions were a random sample"
    )
    group.add_argument(
        "--by", metavar="WHO", help=f"who gave them (default: the author column, else {_IMPORTER})"
    )
    listings.add_filters(parser)
    listings.add_paging(parser, 50)
    formats = parser.add_mutually_exclusive_group()
    command.add_json_option(formats)
    formats.add_argument("--csv", action="store_true", help="print CSV that --import reads")
    command.add_store_options(parser)
    command.runs(
        parser,
        manage_labels,
        "labels --name correct --since 7d",
        "labels --all --csv > labels.csv",
        "labels --import labels.csv --name correct --random",
    )


def manage_labels(arguments: Arguments) -> None:
    for flag, value in (("--name", arguments.name), ("--by", arguments.by)):
        require_value(flag, [] if value is None else [value])
    if arguments.file is None:
        if arguments.random or arguments.by:
            raise UsageError("--random and --by go with --import")
        _list(arguments)
    elif not arguments.name:
        raise UsageError("--import needs --name, such as --name correct")
    elif arguments.csv or listings.has_filters(arguments):
        raise UsageError("--import takes no filters and no --csv")
    else:
        _import(arguments)


def _list(arguments: Arguments) -> None:
    query = partial(labels.listing, name=arguments.name or "")
    rows = Rows.asked(arguments, command.store(arguments), query, listings.read_filter(arguments))
    if arguments.json:
        rows.print_json("labels")
        return
    if arguments.csv:
        spelled = ({**row, "label": _csv_value(row["value"])} for row in rows)
        tables.print_csv(_CSV_HEAD, ([row[name] for name in _CSV_HEAD] for row in spelled))
    elif found := [_line(row) for row in rows]:
        head = ["session", "name", "label", "author", "given (UTC)", "random", "note"]
        terminal.table(head, found)
    elif arguments.name or listings.has_filters(arguments):
        terminal.say("No labels match.")
    else:
        load = command_line("labels --import FILE --name NAME", arguments.org)
        terminal.say(f"No labels yet. Give one on a session's page, or run `{load}`.")
    rows.mention_rest()


def _csv_value(value: bool | float) -> str | float:
    return labels.spelled(value) if isinstance(value, bool) else value


def _line(row: Json) -> list[str]:
    return [
        shorten(row["session_id"], 60),
        row["name"],
        labels.spelled(row["value"]),
        row["author"],
        clock(row["given_at"]),
        "yes" * row["is_random"],
        shorten(row["note"] or "", 60),
    ]


def _import(arguments: Arguments) -> None:
    path, org = arguments.file, arguments.org
    try:
        name = labels.checked_name(arguments.name)
        text = decoded(saved_results.read_bytes(path), path)
        written = read_opinions(text, path, name, arguments.by)
    except ValueError as error:
        raise UsageError(str(error)) from None
    ids = list(dict.fromkeys(it.session_id for it in written))
    with command.store(arguments).write() as tx:
        keys = keys_by_id(tx, org, ids)
        unknown = [repr(shorten(it, 60)) for it in ids if it not in keys]
        if not keys:
            raise Failure(f"{org} has none of the sessions in {path}: {listing(unknown)}")
        opinions = []
        for it in written:
            opinion = Opinion(keys.get(it.session_id, 0), it.author or _IMPORTER, it.value, it.note)
            try:
                opinion = labels.checked(opinion)
            except BadLabel as error:
                raise UsageError(f"{path}:{it.line}: {error}") from None
            if it.session_id in keys:
                opinions.append(opinion)
        labels.put_all(tx, org, name, opinions)
        if arguments.random:
            drawn = sampling.population_around(tx, org, keys.values())
            sampling.record(tx, drawn, name, {(it.session, it.author) for it in opinions})
    if arguments.json:
        terminal.print_json({"imported": len(opinions), "unknown": len(unknown)})
    else:
        terminal.say(f"Imported {plural(len(opinions), 'label')} as {name}.")
    if unknown:
        terminal.warn(f"Left out {plural(len(unknown), 'unknown session id')}: {listing(unknown)}")
