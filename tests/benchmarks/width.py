"""Every interface on inputs of unlike shapes. Each time stands beside json.loads of its input."""

import json
from contextlib import closing
from http.client import HTTPConnection

from evaluator.ingest import read_sessions
from evaluator.scoring import RULES, Scorecard
from evaluator.times import SECOND, format_time

from ..support.data import START
from ..support.processes import EVALUATOR, run, serving
from .harness import Row, seconds, span, timed, write_sessions

JAPANESE = ["注文", "配送状況", "払い戻し", "確認します", "倉庫📦"]
SHAPES = {
    "one tiny session": ({"count": 1, "events": 4}, "evaluator:app"),
    "one of 25 MiB": ({"count": 1, "events": 49_000}, "evaluator:app"),
    "20,000 small ones": ({"count": 20_000, "events": 6}, "evaluator:app"),
    "long non-ASCII text": (
        {"count": 20, "events": 40, "words": [it * 150 for it in JAPANESE]},
        "evaluator:app",
    ),
    "1,000 score keys": ({"count": 200, "events": 6}, f"{__name__}:wide"),
}
PAGES = (
    "/",
    "/?text=refund",
    "/session?id=session-0",
    "/evaluations",
    "/usage",
    "/alerts",
    "/queue",
    "/metrics",
)
ROUTES = (
    "/v1/sessions",
    "/v1/evaluations/aggregate",
    "/v1/sessions/session-0/export",
    "/v1/events/summary?session_id=session-0",
)

wide = Scorecard(
    **{f"key_{n}": lambda it, n=n: hash((it.session_id, n)) % 9 / 8 for n in range(1000)}
)


def measure(folder):
    for number, (shape, (options, app)) in enumerate(SHAPES.items()):
        (folder / str(number)).mkdir()
        yield from measure_shape(folder / str(number), shape, options, app)


def measure_shape(folder, shape, options, app):
    path = write_sessions(folder / "events.jsonl", **options)
    env = {
        "EVALUATOR_DB": folder / "a.db",
        "EVALUATOR_SETTLE_SECS": 0,
        "EVALUATOR_ADMIN_KEY": "key",
    }
    lines = path.read_bytes().splitlines()
    floor = seconds(lambda: all(map(json.loads, lines)))
    results, labels = folder / "results.json", folder / "labels.csv"
    labels.write_text("".join(f"session-{n},{n % 2}\n" for n in range(options["count"])))
    card = Scorecard(**RULES) if app == "evaluator:app" else wide

    def command(*arguments):
        return lambda: run(*EVALUATOR, *arguments, env=env, check=arguments[0] != "compare").stdout

    def row(name, times):
        return Row(
            f"{shape}: {name}", ", ".join(f"{it} {span(took)}" for it, took in times.items())
        )

    score = seconds(lambda: results.write_text(command("score", path, "--app", app, "--json")()))
    yield Row(
        f"{shape}: `score`",
        span(score),
        f"json.loads {span(floor)}",
        score / floor if floor > 0.02 else None,
    )
    key = next(iter(json.loads(results.read_bytes())["evaluations"][0]["scores"]))
    steps = {
        "Python": lambda: all(map(card, read_sessions(path))),
        "`ingest`": command("ingest", path),
        "again": command("ingest", path),
        "`dispatch`": command("dispatch", "--drain", "--app", app),
    }
    yield row("in", {name: seconds(step) for name, step in steps.items()})
    steps = {
        "`evals --all --csv`": command("evals", "--all", "--csv"),
        "`sessions ID`": command("sessions", "session-0"),
        "`agreement`": command("agreement", results, labels, "--score", key),
        "`compare`": command("compare", results, results),
        "`compare --at`": command(
            "compare", "--at", format_time(START + options["count"] * SECOND // 2)
        ),
        "`labels --import`": command("labels", "--import", labels, "--name=good", "--random"),
        "`agreement --label`": command("agreement", "--label=good", "--score", key),
        "`sessions --text`": command("sessions", "--text", "nowhere to be found"),
        "`export --all`": command("export", "--all"),
        "`backup`": command("backup", folder / "copy.db"),
    }
    yield row("out", {name: seconds(step) for name, step in steps.items()})
    with serving(env=env) as server:

        def get(path):
            with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
                connection.request("GET", path, headers={"Authorization": "Bearer key"})
                reply = connection.getresponse()
                assert reply.status == 200 and reply.read()

        pages = (*PAGES, f"/compare?key={key}", f"/agreement?key={key}&label=good")
        took = {path: timed(lambda path=path: get(path))[0] for path in pages + ROUTES}
    slowest = [max(paths, key=took.get) for paths in (pages, ROUTES)]
    yield row("slowest page and route", {f"`{path}`": took[path] for path in slowest})
    steps = {
        "`re-evaluate`": command("re-evaluate", "--all"),
        "`prune`": command("prune", "--older-than", "1s"),
    }
    yield row("upkeep", {name: seconds(step) for name, step in steps.items()})
