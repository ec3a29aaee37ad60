"""Results as tables for people, and as CSV for spreadsheets."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..store.results import Json, failures_text
from ..text import format_score, plural, printable, shorten
from ..times import clock
from . import terminal
from .terminal import DIM, GREEN, RED, YELLOW, Cell

_MAX_KEY_COLUMNS = 8
_STYLES = {"done": GREEN, "error": RED, "timeout": YELLOW}
_CSV_FIELDS = (
    "session_id",
    "agent_id",
    "environment",
    "status",
    "completed_at",
    "evaluator_version",
    "error",
)
_CSV_FAILURES = "failed_scorers"


def status_cell(status: str) -> Cell:
    return status, _STYLES.get(status, DIM)


def print_results(rows: Sequence[Json], time_field: str | None = None) -> None:
    """Print a row for each result, and a column for each of the commonest keys."""
    coverage = Counter(
        key for row in rows for part in ("scores", "errors") for key in row.get(part) or ()
    )
    keys = sorted(key for key, _ in coverage.most_common(_MAX_KEY_COLUMNS))
    head = ["time (UTC)"] * bool(time_field) + ["session", "agent", "env", "status"]
    lines = []
    for row in rows:
        cells: list[Cell] = [(clock(row[time_field]), DIM)] if time_field else []
        cells += [
            row["session_id"],
            row["agent_id"],
            row["environment"],
            status_cell(row["status"]),
        ]
        cells += [_score_cell(row, key) for key in keys]
        lines.append([*cells, (shorten(row["error"] or failures_text(row), 200), RED)])
    columns = [*head, *(shorten(key, 24) for key in keys), ""]
    terminal.table(columns, lines, right=range(len(head), len(head) + len(keys)))
    if len(coverage) > len(keys):
        hidden = plural(len(coverage) - len(keys), "more score key")
        terminal.say((f"{hidden}: --json has them all.", DIM))


def _score_cell(row: Json, key: str) -> Cell:
    if key in (row["scores"] or ()):
        return format_score(row["scores"][key])
    return ("failed", RED) if key in (row.get("errors") or ()) else ("-", DIM)


def print_statistics(
    counts: Mapping[str, int], stats: Sequence[Mapping[str, Any]], noun: str
) -> None:
    total = sum(counts.values())
    if stats:
        any_failed = any(stat.get("failed") for stat in stats)
        rows: list[list[Cell]] = [
            [
                stat["key"],
                *(
                    format_score(stat[name], 3) if stat["count"] else ("-", DIM)
                    for name in ("avg", "p50", "min", "max")
                ),
                f"{stat['count']:,} of {total:,}",
                *[(f"{stat.get('failed', 0):,}", RED if stat.get("failed") else DIM)] * any_failed,
            ]
            for stat in stats
        ]
        head = ["score", "mean", "median", "min", "max", "coverage", *["failed"] * any_failed]
        terminal.table(head, rows, range(1, len(head)))
        terminal.say()
    parts = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    terminal.say(plural(total, noun), f": {parts}" if parts else "")


def print_results_csv(rows: Iterable[Json], keys: Sequence[str]) -> None:
    columns = [f"score:{key}" if key in (*_CSV_FIELDS, _CSV_FAILURES) else key for key in keys]
    lines = (
        [
            *(row[name] for name in _CSV_FIELDS),
            *map((row["scores"] or {}).get, keys),
            failures_text(row),
        ]
        for row in rows
    )
    print_csv([*_CSV_FIELDS, *columns, _CSV_FAILURES], lines)


def print_csv(head: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def line(cells: Sequence[Any]) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerow(map(_inert, cells))
        return buffer.getvalue()

    terminal.write(line(head))
    for row in rows:
        if not terminal.write(line(row)):
            return


def _inert(cell: Any) -> Any:
    """Make a spreadsheet show text instead of running it."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
