"""`agreement`: how well a score agrees with labels."""

import json
from dataclasses import asdict

from ..analysis.agreement import Agreement, agreement
from ..analysis.comparison import count_failures
from ..analysis.label_files import read_labels
from ..text import format_score
from . import command, saved_results, terminal
from .command import Arguments, Failure, Parser, UsageError
from .terminal import BOLD


def define(parser: Parser) -> None:
    parser.add_argument("results", metavar="RESULTS", help=saved_results.HELP)
    parser.add_argument(
        "labels", metavar="LABELS", help="CSV or JSON Lines of session_id and label"
    )
    parser.add_argument("--score", required=True, metavar="KEY")
    parser.add_argument(
        "--threshold",
        metavar="T",
        type=command.finite,
        default=0.5,
        help="a score of T or more predicts a pass (default: %(default)s)",
    )
    command.add_json_option(parser)
    command.runs(parser, report_agreement, "agreement results.json labels.csv --score helpful")


def report_agreement(arguments: Arguments) -> None:
    run, key = saved_results.read_run(arguments.results), arguments.score
    saved_results.require_keys([key], run)
    written = saved_results.read_bytes(arguments.labels)
    try:
        labels = read_labels(written.decode(json.detect_encoding(written)), arguments.labels)
    except UnicodeError:
        raise UsageError(f"{arguments.labels}: not UTF-8; save it as CSV UTF-8") from None
    except ValueError as error:
        raise UsageError(str(error)) from None
    scores = {name: it.scores[key] for name, it in run.items() if key in it.scores}
    failed = count_failures({name: run[name] for name in labels if name in run}, [key])[key]
    if scores.keys().isdisjoint(labels):
        if failed:
            raise Failure(f"no labelled session has a {key} score: it failed on {failed:,} of them")
        raise Failure(
            f"no labelled session has a {key} score: the labels have ids such as "
            f"{next(iter(labels))!r}, and the results such as {next(iter(scores or run))!r}"
        )
    found = agreement(scores, labels, arguments.threshold)
    if arguments.json:
        terminal.print_json(
            {"score": key, "threshold": arguments.threshold, "failed": failed, **asdict(found)}
        )
    else:
        _print_agreement(found, failed, f"{key} >= {arguments.threshold:g}")


def _print_agreement(found: Agreement, failed: int, rule: str) -> None:
    terminal.say((rule, BOLD), " against the labels")
    terminal.say(
        f"coverage  {found.coverage:.1%} ({found.scored:,} of {found.labelled:,} labelled)"
    )
    terminal.say(f"failed    {failed:,} of {found.labelled:,} labelled")
    for name, value in (("accuracy", found.accuracy), ("kappa", found.kappa), ("AUC", found.auc)):
        shown = "undefined: the labels are all alike" if value is None else f"{value:.3f}"
        terminal.say(f"{name:<10}{shown}")
    tp, fp, fn, tn = (f"{count:,}" for count in found.confusion.values())
    terminal.say()
    matrix = [["scored pass", tp, fp], ["scored fail", fn, tn]]
    terminal.table(["", "labelled pass", "labelled fail"], matrix, right=(1, 2))
    if found.disagreements:
        rows = [
            [it.session_id, format_score(it.score), "pass" if it.label else "fail"]
            for it in found.disagreements
        ]
        terminal.say()
        terminal.table(["disagrees", "score", "label"], rows, right=[1])
