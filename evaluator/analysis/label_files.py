"""Pass/fail labels by session id, from CSV or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..jsontext import decode
from ..text import listing, shorten, storable

_ID_NAMES = ("sessionid", "session", "id")
_LABEL_NAMES = ("label", "passed", "pass", "success", "reward", "correct")
_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "pass", "passed", "success", "good", "correct"), True),
    **dict.fromkeys(("false", "no", "n", "fail", "failed", "failure", "bad", "incorrect"), False),
}
_NEXT_VALUE = re.compile(r"[^\s,\[\]\ufeff]").search
_EXPORT_COLUMNS = {"name", "author", "israndom"}  # Together they mark a file from `labels --csv`.


class _Entry(NamedTuple):
    line: int
    session_id: Any
    label: Any
    columns: dict[str, Any]  # This has the whole row, under plain names.

    @property
    def is_exported(self) -> bool:
        return self.columns.keys() >= _EXPORT_COLUMNS

    def text(self, column: str) -> str:
        value = self.columns.get(column)
        return "" if value is None else str(value).strip()


class Written(NamedTuple):
    line: int
    session_id: str
    value: bool | float
    author: str  # This is empty if the file does not say.
    note: str


def decoded(data: bytes, name: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise ValueError(f"{name}: not UTF-8; save it as CSV UTF-8") from None


def read_labels(text: str, name: str) -> dict[str, bool]:
    """An empty label is no label. Anything unclear is a ValueError that names its line."""
    entries = _labelled(text, name)
    if len({it.text("name") for it in entries if it.is_exported}) > 1:
        raise ValueError(f"{name}: its labels have several names; export one with --name")
    labels: dict[str, bool] = {}
    for it in entries:
        label = _pass_or_fail(it, name)
        if labels.setdefault(it.session_id, label) != label:
            raise ValueError(
                f"{name}:{it.line}: {it.session_id!r} has the opposite label further up"
            )
    return labels


def read_opinions(text: str, name: str, label_name: str, author: str | None) -> list[Written]:
    """Read labels with their authors and notes. `author` replaces the file's own."""
    entries = _labelled(text, name)
    names = sorted({it.text("name") for it in entries if it.is_exported})
    if len(names) > 1:
        entries = [it for it in entries if it.text("name") == label_name]
        if not entries:
            raise ValueError(f"{name}: no label is named {label_name!r}; it has {listing(names)}")
    found: dict[tuple[str, str], Written] = {}
    for it in entries:
        value = _exported_value(it, name) if it.is_exported else _pass_or_fail(it, name)
        by = author or it.text("author")
        written = Written(it.line, it.session_id, value, by, it.text("note"))
        if found.setdefault((it.session_id, by), written).value != value:
            raise ValueError(f"{name}:{it.line}: {it.session_id!r} has another label further up")
    return list(found.values())


def _labelled(text: str, name: str) -> list[_Entry]:
    is_json = re.search(r'^[ \t\[]*\{\s*"', text, re.MULTILINE)
    entries = []
    for it in _json_entries(text, name) if is_json else _csv_entries(text, name):
        if it.label is None or not str(it.label).strip():
            continue
        if it.session_id in (None, ""):
            raise ValueError(f"{name}:{it.line}: a label has no session id")
        entries.append(it._replace(session_id=storable(str(it.session_id))))
    if not entries:
        raise ValueError(f"{name}: no labels; expected the columns session_id and label")
    return entries


def _pass_or_fail(entry: _Entry, name: str) -> bool:
    label = _label(entry.label)
    if label is None:
        shown = shorten(str(entry.label), 40)
        raise ValueError(
            f"{name}:{entry.line}: the label {shown!r} is not 1/0, true/false or pass/fail"
        )
    return label


def _exported_value(entry: _Entry, name: str) -> bool | float:
    """An export spells out pass and fail, so its 1 and 0 are numbers."""
    try:
        return float(str(entry.label))
    except ValueError:
        return _pass_or_fail(entry, name)


def _label(written: Any) -> bool | None:
    word = str(written).strip().lower()
    try:
        return {0.0: False, 1.0: True}.get(float(word.replace(",", ".")))
    except ValueError:
        return _WORDS.get(word)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _column(names: list[str], wanted: tuple[str, ...]) -> int | None:
    plain = [*map(_plain, names)]
    return next((plain.index(name) for name in wanted if name in plain), None)


def _json_entries(text: str, name: str) -> Iterator[_Entry]:
    """The objects may be one to a line, or in a list."""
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
        values = [*fields.values()]
        columns = dict(zip(map(_plain, fields), values, strict=True))
        yield _Entry(line, values[id_at], values[label_at], columns)


def _csv_entries(text: str, name: str) -> Iterator[_Entry]:
    """Use the first separator that gives a header, or else expect two columns of id and label."""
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
        for _, cells in rows[:1]:
            if len(cells) == 2 and _label(cells[-1]) is not None:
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
) -> Iterator[_Entry]:
    names = [*map(_plain, header)]
    for line, cells in rows:
        # `--csv` puts an apostrophe before text that a spreadsheet would run.
        padded = [re.sub(r"^'(?=[-=+@])", "", it) for it in cells] + [""] * (len(header) or 2)
        if cells != header and padded[id_at].lower() != "total":
            columns = dict(zip(names, padded, strict=False))
            yield _Entry(line, padded[id_at], padded[label_at], columns)
