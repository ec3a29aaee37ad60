"""`agreement`: how well a score agrees with labels, and the true pass rate."""

from dataclasses import asdict, fields

from ..analysis import findings
from ..analysis.agreement import THRESHOLD, Agreement, agreement, rule
from ..analysis.assessment import Assessment, Question
from ..analysis.comparison import count_failures
from ..analysis.label_files import decoded, read_labels
from ..store import labels
from ..store.evaluations import score_keys
from ..store.reports.agreement import assess_stored
from ..store.results import Json
from ..text import format_score, listing
from . import command, listings, saved_results, terminal
from .command import Arguments, Failure, Parser, UsageError
from .terminal import BOLD, DIM


def define(parser: Parser) -> None:
    parser.add_argument("results", metavar="RESULTS", nargs="?", help=saved_results.HELP)
    parser.add_argument(
        "labels", metavar="LABELS", nargs="?", help="CSV or JSON Lines of session_id and label"
    )
    parser.add_argument("--score", required=True, metavar="KEY")
    parser.add_argument(
        "--threshold",
        metavar="T",
        type=command.finite,
        default=THRESHOLD,
        help="a score of T or better predicts a pass (default: %(default)s)",
    )
    parser.add_argument(
        "--lower-is-better",
        metavar="KEY",
        action="append",
        default=[],
        help="a key whose low scores predict a pass",
    )
    command.add_json_option(parser)
    stored = parser.add_argument_group("stored results and labels, in place of files")
    stored.add_argument("--label", metavar="NAME", help="the name of the labels")
    stored.add_argument(
        "--pass-mark", metavar="N", type=command.finite, help="a label of N or more is a pass"
    )
    listings.add_filters(parser, without=["--score", "--label"])
    command.add_store_options(parser)
    command.runs(
        parser,
        report_agreement,
        "agreement --score helpful --label correct --since 7d",
        "agreement results.json labels.csv --score helpful",
    )


def report_agreement(arguments: Arguments) -> None:
    key = arguments.score
    turned = command.lower_is_better(arguments)
    question = Question(
        key, arguments.label, arguments.threshold, key in turned, arguments.pass_mark
    )
    (_from_files if arguments.label is None else _from_store)(arguments, question)


def _from_files(arguments: Arguments, question: Question) -> None:
    if arguments.labels is None:
        raise UsageError("give two files, or --label NAME for stored results and labels")
    if arguments.pass_mark is not None or listings.has_filters(arguments):
        raise UsageError("filters and --pass-mark are for stored labels: give --label NAME")
    run, key = saved_results.read_run(arguments.results), question.key
    saved_results.require_keys([key, *arguments.lower_is_better], run)
    given = _read_label_file(arguments.labels)
    scores = {name: it.scores[key] for name, it in run.items() if key in it.scores}
    failed = count_failures({name: run[name] for name in given if name in run}, [key])[key]
    if scores.keys().isdisjoint(given):
        if failed:
            raise Failure(f"no labelled session has a {key} score: it failed on {failed:,} of them")
        raise Failure(
            f"no labelled session has a {key} score: the labels have ids such as "
            f"{next(iter(given))!r}, and the results such as {next(iter(scores or run))!r}"
        )
    found = agreement(scores, given, question.threshold, question.lower_is_better)
    if arguments.json:
        terminal.print_json(_as_json(question, failed) | asdict(found))
    else:
        _print_agreement(question, found, failed)


def _read_label_file(path: str) -> dict[str, bool]:
    try:
        return read_labels(decoded(saved_results.read_bytes(path), path), path)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _from_store(arguments: Arguments, question: Question) -> None:
    if arguments.results is not None:
        raise UsageError("--label is for stored results and labels, and takes no files")
    wanted = listings.read_filter(arguments)
    with command.store(arguments).read() as tx:
        keys, names = score_keys(tx, wanted.org), labels.names(tx, wanted.org)
        command.require_keys([question.key, *arguments.lower_is_better], keys)
        if question.label not in names:
            raise UsageError(
                f"no label is named {question.label!r} (there are: {listing(names) or 'none'})"
            )
        found = assess_stored(tx, wanted, question)
    if not found.labelled:
        raise Failure(f"no session that the filters select has a {question.label!r} label")
    if arguments.json:
        terminal.print_json(_as_json(question, found.failed) | _stored_json(question, found))
    else:
        _print_assessment(question, found)


def _as_json(question: Question, failed: int) -> Json:
    return {
        "score": question.key,
        "threshold": question.threshold,
        "lower_is_better": question.lower_is_better,
        "failed": failed,
    }


def _stored_json(question: Question, found: Assessment) -> Json:
    figures = asdict(found)
    agreed = figures.pop("agreement") or dict.fromkeys(it.name for it in fields(Agreement))
    return {
        "label": question.label,
        "pass_mark": question.pass_mark,
        **agreed,
        **figures,
        "labelled": agreed["labelled"] or found.labelled,
        "labels_needed": found.labels_needed,
    }


def _print_assessment(question: Question, found: Assessment) -> None:
    if found.agreement:
        _print_agreement(question, found.agreement, found.failed)
    else:
        terminal.say(findings.why_no_agreement(found, "--pass-mark N"))
    terminal.say()
    rate = None if found.needs_pass_mark else findings.pass_rate(found)
    for it in filter(None, (findings.correlation(found), findings.people(found), rate)):
        figure = it.figure or "undefined"
        _print_figure(it.name, f"{figure} ({it.beside})" if it.beside else figure, *it.notes)
    for caution in found.cautions:
        _print_figure("caution", caution)


def _print_agreement(question: Question, found: Agreement, failed: int) -> None:
    key, turned = question.key, question.lower_is_better
    terminal.say((rule(key, question.threshold, turned), BOLD), " against the labels")
    _print_figure(
        "coverage", f"{found.coverage:.1%} ({found.scored:,} of {found.labelled:,} labelled)"
    )
    _print_figure("failed", f"{failed:,} of {found.labelled:,} labelled")
    for name, value in (("accuracy", found.accuracy), ("kappa", found.kappa), ("AUC", found.auc)):
        shown = "undefined: the labels are all alike" if value is None else f"{value:.3f}"
        _print_figure(name, shown)
    if best := found.best_threshold:
        shown = f"{rule(key, best.threshold, turned)}: {findings.figures_of(best)}"
        _print_figure("best", shown, findings.FITTED)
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


def _print_figure(name: str, shown: str, *notes: str) -> None:
    terminal.say(f"{name:<10}{shown}")
    for note in notes:
        terminal.say((f"{'':<10}{note}", DIM))
