"""Pass/fail labels by session id, from CSV or JSON Lines."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from ..jsontext import decode
from ..text import shorten, storable

_ID_NAMES = ("sessionid", "session", "id")
_LABEL_NAMES = ("label", "passed", "pass", "success", "reward", "correct")
_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "pass", "passed", "success", "good", "correct"), True),
    **dict.fromkeys(("false", "no", "n", "fail", "failed", "failure", "bad", "incorrect"), False),
}
_NEXT_VALUE = re.compile(r"[^\s,\[\]\ufeff]").search

Entry = tuple[int, Any, Any]  # Its line, session id and label.


def read_labels(text: str, name: str) -> dict[str, bool]:
    """An empty label is no label. Anything unclear is a ValueError that names its line."""
    is_json = re.search(r'^[ \t\[]*\{\s*"', text, re.MULTILINE)
    labels: dict[str, bool] = {}
    for line, session_id, written in (
        _json_entries(text, name) if is_json else _csv_entries(text, name)
    ):
        if written is None or not str(written).strip():
            continue
        label = _label(written)
        if label is None:
            shown = shorten(str(written), 40)
            raise ValueError(
                f"{name}:{line}: the label {shown!r} is not 1/0, true/false or pass/fail"
            )
        if session_id in (None, ""):
            raise ValueError(f"{name}:{line}: a label has no session id")
        if labels.setdefault(storable(str(session_id)), label) != label:
            raise ValueError(f"{name}:{line}: {session_id!r} has the opposite label further up")
    if not labels:
        raise ValueError(f"{name}: no labels; expected the columns session_id and label")
    return labels


def _label(written: Any) -> bool | None:
    word = str(written).strip().lower()
    try:
        return {0.0: False, 1.0: True}.get(float(word.replace(",", ".")))
    except ValueError:
        return _WORDS.get(word)


def _column(names: list[str], wanted: tuple[str, ...]) -> int | None:
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    return next((plain.index(name) for name in wanted if name in plain), None)


def _json_entries(text: str, name: str) -> Iterator[Entry]:
    """Objects, one to a line or in a list."""
    line, counted, end = 1, 0, 0
    while found := _NEXT_VALUE(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            record, end, _ = decode(text, found.start())
        except ValueError:
            raise ValueError(f"{name}:{line}: not valid JSON") from None
        fields = record if isinstance(record, dict) else {}
        id_at, label_at = _column([*fields], _ID_NAMES), _column([*fields], _LABEL_NAMES)
        if id_at is None or label_at is None:
            raise ValueError(f"{name}:{line}: expected an object with session_id and label")
        yield line, [*fields.values()][id_at], [*fields.values()][label_at]


def _csv_entries(text: str, name: str) -> Iterator[Entry]:
    """Under the first separator that gives a header, or else two columns of id and label."""
    tables = [_rows(text, separator, name) for separator in ",;\t|"]
    for rows in tables:
        for index, (_, cells) in enumerate(rows[:20]):
            id_at, label_at = _column(cells, _ID_NAMES), _column(cells, _LABEL_NAMES)
            filled = [at for at, cell in enumerate(cells) if cell and at != id_at]
            if label_at is None and len(filled) == 1 and _label(cells[filled[0]]) is None:
                label_at = filled[0]
            if id_at is not None and label_at is not None:
                return _entries(rows[index + 1 :], id_at, label_at, cells)
    for rows in tables:
        if rows and len(rows[0][1]) == 2 and _label(rows[0][1][1]) is not None:
            return _entries(rows, 0, 1, [])
    return iter(())


def _rows(text: str, separator: str, name: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"{name}:{reader.line_num}: {error}") from None
    return [(line, cells) for line, cells in rows if any(cells)]


def _entries(
    rows: list[tuple[int, list[str]]], id_at: int, label_at: int, header: list[str]
) -> Iterator[Entry]:
    for line, cells in rows:
        padded = cells + [""] * max(id_at, label_at)
        if cells != header and padded[id_at].lower() != "total":
            # `evals --csv` puts an apostrophe before an id that a spreadsheet would run.
            yield line, re.sub(r"^'(?=[-=+@])", "", padded[id_at]), padded[label_at]
