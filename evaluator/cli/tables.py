"""Results as tables for people, and as CSV for spreadsheets."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..store.results import Json
from ..text import format_score, plural, printable, shorten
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


def status_cell(status: str) -> Cell:
    return status, _STYLES.get(status, DIM)


def clock(timestamp: str) -> str:
    return timestamp[:19].replace("T", " ")


def print_results(rows: Sequence[Json], time_field: str | None = None) -> None:
    """A row for each result, and a column for each of the commonest keys."""
    coverage = Counter(key for row in rows for key in row["scores"] or ())
    keys = sorted(key for key, _ in coverage.most_common(_MAX_KEY_COLUMNS))
    head = ["time (UTC)"] * bool(time_field) + ["session", "agent", "env", "status"]
    lines = []
    for row in rows:
        scores = row["scores"] or {}
        cells: list[Cell] = [(clock(row[time_field]), DIM)] if time_field else []
        cells += [
            row["session_id"],
            row["agent_id"],
            row["environment"],
            status_cell(row["status"]),
        ]
        cells += [format_score(scores[key]) if key in scores else ("-", DIM) for key in keys]
        lines.append([*cells, (shorten(row["error"] or "", 200), RED)])
    columns = [*head, *(shorten(key, 24) for key in keys), ""]
    terminal.table(columns, lines, right=range(len(head), len(head) + len(keys)))
    if len(coverage) > len(keys):
        hidden = plural(len(coverage) - len(keys), "more score key")
        terminal.say((f"{hidden}: --json has them all.", DIM))


def print_statistics(
    counts: Mapping[str, int], stats: Sequence[Mapping[str, Any]], noun: str
) -> None:
    total = sum(counts.values())
    if stats:
        rows = [
            [
                stat["key"],
                *(format_score(stat[name], 3) for name in ("avg", "p50", "min", "max")),
                f"{stat['count']:,} of {total:,}",
            ]
            for stat in stats
        ]
        terminal.table(["score", "mean", "median", "min", "max", "coverage"], rows, range(1, 6))
        terminal.say()
    parts = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    terminal.say(plural(total, noun), f": {parts}" if parts else "")


def print_results_csv(rows: Iterable[Json], keys: Sequence[str]) -> None:
    columns = [f"score:{key}" if key in _CSV_FIELDS else key for key in keys]
    lines = (
        [*(row[name] for name in _CSV_FIELDS), *map((row["scores"] or {}).get, keys)]
        for row in rows
    )
    print_csv([*_CSV_FIELDS, *columns], lines)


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
    """Text that a spreadsheet shows instead of running."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
