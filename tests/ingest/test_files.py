import gzip
import json
import random

import pytest

from evaluator.ingest import read_paths, read_sessions

from ..support.data import as_request, ndjson
from ..support.reading import CLEAN, LINES, read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip().encode(),
        gzip.compress(CLEAN.encode()),
        json.dumps(LINES).encode(),
        json.dumps(LINES, indent=2, ensure_ascii=False).encode(),
        "".join(json.dumps(it, indent=1) for it in LINES).encode(),
        CLEAN.encode() + "\n".join(json.dumps(it, sort_keys=True) for it in LINES).encode(),
        json.dumps([as_request(LINES[:6]), as_request(LINES[6:])], indent=2).encode(),
    ],
    ids=len,
)
def test_every_way_of_saving_gives_the_same_sessions(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    assert list(read_sessions(tmp_path / "data")) == list(read_sessions(tmp_path)) == read(CLEAN)[0]


def test_a_session_may_be_spread_over_files_in_any_order(tmp_path):
    shuffled = random.Random(5).sample(LINES, len(LINES))
    for index, event in enumerate(shuffled):
        (tmp_path / f"{index}.jsonl").write_bytes(ndjson([event]))
    for ignored in ("LICENSE", "half.tmp", ".hidden.json"):
        (tmp_path / ignored).write_text("[not data]")
    assert sorted(read_sessions(tmp_path), key=lambda it: it.session_id) == read(CLEAN)[0]


def test_unreadable_bytes(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'{"a": "caf\xe9"}\n' + CLEAN.encode())
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(CLEAN.encode())[:-9])
    problems = []
    assert len(list(read_paths([tmp_path], problems.append))) == len(LINES)
    assert [problem.place[-9:] for problem in problems] == ["a.jsonl:1", "b.json.gz"]
    with pytest.raises(ValueError, match=r"a\.jsonl:1: not UTF-8"):
        list(read_sessions(tmp_path))
