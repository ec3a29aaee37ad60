"""Files, folders, gzip and standard input, as streams of text."""

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from ..trace.events import Item, Problem, Report
from .logs import Logs
from .otlp import read_protobuf
from .otlp.checks import MAX_BODY_BYTES
from .records import read_stream

_HEAD = 512
_GZIP_START = b"\x1f\x8b"
_DATA_NAME = re.compile(r"\.(?:jsonl?|ndjson|pb|binpb|protobuf)(?:\.gz)?$", re.IGNORECASE).search
_JSON_START = re.compile(r'[\s\[]*\{\s*"').match
# OTLP's first tag is also a line feed, but its other tags are bytes that no JSON text holds.
_PROTOBUF_START = re.compile(rb"\n.*[\x01-\x08\x0e-\x1a]", re.DOTALL).match


# Given a file's path, and the id that its chat's content gives, this says which id the chat gets.
ChatId = Callable[[str, str], str]


def by_content(path: str, content_id: str) -> str:
    return content_id


def read_paths(
    paths: Iterable[str | os.PathLike[str]], report: Report, chat_id: ChatId = by_content
) -> Iterator[Item]:
    """Everything in `paths`, where `-` is standard input. What cannot be read goes to `report`."""
    for given in paths:
        path = os.fspath(given)
        if path != "-" and os.path.isdir(path):
            for file in files_under(path, report):
                yield from read_file(file, report, chat_id, only_json=True)
        else:
            yield from read_file(path, report, chat_id)


def files_under(folder: str, report: Report) -> Iterator[str]:
    """Files come in order of name. Hidden ones and unfinished `.tmp` ones are left out."""

    def unreadable(error: OSError) -> None:
        report(Problem(error.filename, error.strerror or str(error)))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and not name.endswith(".tmp"):
                yield os.path.join(parent, name)


def read_file(
    path: str, report: Report, chat_id: ChatId = by_content, *, only_json: bool = False
) -> Iterator[Item]:
    """With `only_json`, a file is passed over unless its name or first bytes say it is data."""
    name = "<stdin>" if path == "-" else path
    if only_json and not os.path.isfile(path):
        return
    try:
        with ExitStack() as stack:
            source = sys.stdin.fileno() if path == "-" else path
            raw: Any = stack.enter_context(open(source, "rb", closefd=path != "-"))
            if raw.peek(2).startswith(_GZIP_START):
                raw = stack.enter_context(gzip.open(raw))
            head = raw.peek(_HEAD)[:_HEAD]
            if only_json and not _is_data(path, head):
                return
            if _PROTOBUF_START(head):
                yield from _read_protobuf(raw.read(MAX_BODY_BYTES + 1), name, report)
            else:
                text = io.TextIOWrapper(raw, json.detect_encoding(head), "surrogateescape")
                yield from read_stream(text, name, report, Logs(partial(chat_id, path)))
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        report(Problem(name, getattr(error, "strerror", None) or str(error)))


def is_json_text(path: str, start: bytes) -> bool:
    """Whether a file with these first bytes is data, in plain UTF-8."""
    head = start[:_HEAD]
    is_binary = head.startswith(_GZIP_START) or _PROTOBUF_START(head)
    return not is_binary and json.detect_encoding(head).startswith("utf-8") and _is_data(path, head)


def _is_data(path: str, head: bytes) -> bool:
    return bool(_DATA_NAME(path) or _JSON_START(head.decode(json.detect_encoding(head), "ignore")))


def _read_protobuf(body: bytes, name: str, report: Report) -> Iterator[Item]:
    try:
        if len(body) > MAX_BODY_BYTES:
            raise ValueError(f"over the limit of {MAX_BODY_BYTES:,} bytes for OTLP in protobuf")
        yield from read_protobuf(body, name, report)
    except ValueError as error:
        report(Problem(name, str(error)))
