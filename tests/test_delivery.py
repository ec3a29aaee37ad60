"""Every way to get the product onto a host, each tried from an empty folder."""

import json
import shutil
import sys

import pytest

from evaluator import __version__
from evaluator.web.client import HttpClient

from .support.data import ended, ndjson
from .support.nginx import certify, nginx
from .support.processes import (
    EVALUATOR,
    EXAMPLES,
    ROOT,
    Process,
    free_port,
    hosted,
    run,
    serving,
    wait_for,
)

pytestmark = pytest.mark.delivery

DEPLOY = ROOT / "examples" / "deploy"
CLEAN = {"PYTHONPATH": "", "EVALUATOR_ADMIN_KEY": "key", "EVALUATOR_SETTLE_SECS": 0}
# Runs the rest of the command line, and dies at any attempt to reach another program.
OFFLINE = """
import os, runpy, sys
outward = ("socket.connect", "socket.getaddrinfo", "socket.gethostby", "socket.sendto")
sys.addaudithook(lambda event, _: event.startswith(outward) and os._exit(70))
sys.path.insert(0, sys.argv.pop(1))
name = sys.argv.pop(1)
if name == "__main__":
    runpy.run_path(sys.path[0], run_name=name)
runpy.run_module(name, run_name="__main__")
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files that git tracks, with its sdist and the wheel built from that."""
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-co", "--exclude-standard").stdout.splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        run(*git, *step, cwd=copy)
    run(sys.executable, "-m", "build", cwd=copy, env=CLEAN)
    return copy


def total(url, **options):
    reply = HttpClient(url, "key", timeout=30, **options).request(
        "GET", "/v1/evaluations/aggregate"
    )
    return json.loads(reply.body)["status_counts"]["done"]


def try_out(program, folder, package="evaluator"):
    empty = folder / "empty"
    empty.mkdir()
    assert run(*program, "--version", env=CLEAN, cwd=empty).stdout == f"evaluator {__version__}\n"
    assert "129 done" in run(*program, "score", EXAMPLES, env=CLEAN, cwd=empty).stdout
    with serving(
        EXAMPLES, "--app", f"{package}:app", program=program, env=CLEAN, cwd=empty
    ) as server:
        wait_for(lambda: total(server.url) == 129)
        for path in ("/", "/evaluations", "/usage", "/queue", "/session?id=ops-export"):
            page = HttpClient(server.url, "key", timeout=30).request("GET", path)
            assert page.status == 200 and b"color-scheme" in page.body


@pytest.mark.parametrize("kind", ["*.whl", "*.tar.gz", "git"])
def test_an_install(source, tmp_path, kind):
    target = f"git+file://{source}" if kind == "git" else next(source.glob(f"dist/{kind}"))
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", target, env=CLEAN, cwd=tmp_path)
    assert list(tmp_path.glob("venv/lib/*/site-packages/evaluator/py.typed"))
    try_out([tmp_path / "venv/bin/evaluator"], tmp_path)


def test_a_copy_under_another_name(tmp_path):
    shutil.copytree(ROOT / "evaluator", tmp_path / "grader")
    try_out([sys.executable, "-IS", "-c", OFFLINE, tmp_path, "grader"], tmp_path, "grader")


def test_the_zipapp(tmp_path):
    run(*EVALUATOR, "bundle", tmp_path / "evaluator.pyz")
    assert __version__ in run(sys.executable, "-IS", tmp_path / "evaluator.pyz", "--version").stdout
    try_out(
        [sys.executable, "-IS", "-c", OFFLINE, tmp_path / "evaluator.pyz", "__main__"], tmp_path
    )


def test_the_systemd_unit(tmp_path):
    unit = (
        (DEPLOY / "evaluator@.service")
        .read_text()
        .replace("/opt/evaluator/bin/python", sys.executable)
    )
    (tmp_path / "evaluator@dispatch.service").write_text(unit)
    assert (
        "evaluator@"
        not in run("systemd-analyze", "verify", tmp_path / "evaluator@dispatch.service").stderr
    )


def test_two_dispatchers_on_postgresql_behind_nginx_with_a_private_ca(tmp_path, cluster):
    ca_file = certify(tmp_path)
    front, back = free_port(), free_port()
    env = {
        **CLEAN,
        "EVALUATOR_DB": cluster.new_database(),
        "EVALUATOR_ENDPOINT": f"https://127.0.0.1:{back}",
        "EVALUATOR_TOKEN": "token",
        "EVALUATOR_CA_FILE": ca_file,
    }
    with (
        hosted("waitress", "evaluator.server:app", env=env) as api,
        hosted("waitress", "evaluator:app", env=env) as rules,
        nginx(tmp_path, front, api.port, back, rules.port),
        Process([*EVALUATOR, "dispatch"], env),
        Process([*EVALUATOR, "dispatch"], env),
    ):
        run(*EVALUATOR, "check", env=env)
        url = f"https://127.0.0.1:{front}"
        client = HttpClient(url, "key", timeout=30, ca_file=ca_file)
        client.request(
            "POST", "/v1/events", ndjson(it for n in range(200) for it in ended(f"a/{n}"))
        )
        wait_for(lambda: total(url, ca_file=ca_file) == 200)
        assert client.request("GET", "/v1/sessions/a%2F7/export").status == 200
