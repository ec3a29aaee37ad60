import csv
import gzip
import io
import os
import pty
import subprocess

import pytest

from ..support.data import START, ended, line, ndjson, put
from ..support.operator import finish
from ..support.processes import (
    EVALUATOR,
    EXAMPLES,
    environment,
)


def test_gzip_on_standard_input_and_a_closed_pipe():
    many = gzip.compress(ndjson(event for n in range(3000) for event in ended(f"s{n}")))
    reader, writer = os.pipe()
    os.close(reader)
    command = [*EVALUATOR, "score", "-", "--fail-under", "completion=2"]
    done = subprocess.run(
        command, input=many, stdout=writer, stderr=subprocess.PIPE, env=environment()
    )
    os.close(writer)
    assert done.returncode == 1
    assert done.stderr.decode().splitlines() == [
        "Read event lines: 3,000 sessions, 0 model calls, 0 tool calls, 0 failed calls.",
        "failed: the mean of completion is 1, under 2",
    ]


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_progress_and_colour_unless_refused(no_colour):
    screen, program = pty.openpty()
    env = environment(NO_COLOR=no_colour, TERM="xterm")
    subprocess.run(
        [*EVALUATOR, "score", EXAMPLES / "export.json"], stdout=program, stderr=program, env=env
    )
    shown = os.read(screen, 65536)
    os.close(screen)
    os.close(program)
    assert b"\rreading" in shown and (b"\x1b[" in shown) == (not no_colour)


HOSTILE = "=cmd()\x1b[2J\n\u202e"


def test_users_text_is_inert_in_terminals_and_spreadsheets(cli, db, location):
    put(db, [*ended(HOSTILE, agent=HOSTILE), line(HOSTILE, "error", 2, message="\0\ud800\x1b")])
    finish(db, lambda _: {HOSTILE: -1.5}, START)
    for arguments in (
        ["evals"],
        ["evals", "--aggregate"],
        ["sessions"],
        ["sessions", HOSTILE],
        ["evals", "--csv"],
    ):
        out = cli(*arguments, "--db", location).out
        assert "cmd()" in out and not set(out) & set("\x1b\0\u202e")
    head, row = csv.reader(io.StringIO(out))
    assert head[-2].startswith("'=") and row[0].startswith("'=") and row[-2] == "-1.5"
