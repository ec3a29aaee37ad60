"""Real processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared" / "data"
EXAMPLES = ROOT / "examples" / "sessions"
EVALUATOR = (sys.executable, "-m", "evaluator")

WSGIREF = """
import pkgutil, sys
from wsgiref.simple_server import make_server
make_server("127.0.0.1", int(sys.argv[2]), pkgutil.resolve_name(sys.argv[1])).serve_forever()
"""
SERVERS = {
    "waitress": lambda app, port: ["-m", "waitress", f"--listen=127.0.0.1:{port}", app],
    "gunicorn": lambda app, port: ["-m", "gunicorn", "-b", f"127.0.0.1:{port}", app],
    "uvicorn": lambda app, port: ["-m", "uvicorn", "--port", str(port), app],
    "wsgiref": lambda app, port: ["-c", WSGIREF, app, str(port)],
}


def environment(**extra):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("EVALUATOR_")}
    return {**inherited, "PYTHONPATH": str(ROOT), **{k: str(v) for k, v in extra.items()}}


def last_release(folder):
    """A folder in which `python -m evaluator` is release 0.1.0, which wrote storage format 1."""
    (release := folder / "release").mkdir()
    archive = subprocess.check_output(["git", "archive", "bdabc2e", "evaluator"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
    return release


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout=30, interval=0.02):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {timeout} s"
        time.sleep(interval)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process(subprocess.Popen):
    """In its own process group, with its output kept in `log`."""

    def __init__(self, command, env=None, cwd=ROOT):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        super().__init__(
            [str(word) for word in command],
            env=environment(**env or {}),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    @property
    def log(self):
        return os.pread(self._log.fileno(), 10**7, 0).decode(errors="replace")

    def kill(self):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()

    def __exit__(self, *error):
        self.kill()
        self._log.close()


@contextmanager
def listening(command, port, env=None, cwd=ROOT):
    with Process(command, env, cwd) as process:
        wait_for(lambda: is_listening(port) or process.poll() is not None, 120, 0.005)
        assert process.poll() is None, process.log
        process.port, process.url = port, f"http://127.0.0.1:{port}"
        yield process


def hosted(server, app, *flags, port=None, env=None, cwd=ROOT):
    """`app` under one of `SERVERS`."""
    port = port or free_port()
    *command, last = SERVERS[server](app, port)
    return listening([sys.executable, *command, *flags, last], port, env, cwd)


def serving(*arguments, env=None, cwd=ROOT, program=EVALUATOR, port=None):
    port = port or free_port()
    return listening([*program, "serve", "--port", port, *arguments], port, env, cwd)


def run(*command, env=None, cwd=ROOT, check=True, timeout=600, **options):
    done = subprocess.run(
        [str(word) for word in command],
        env=environment(**env or {}),
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        **options,
    )
    assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done
