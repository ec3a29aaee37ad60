"""`dispatch`: deliver due sessions to the evaluator."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..dispatch import alerting, worker
from ..dispatch.delivery import Client
from ..dispatch.worker import Dispatcher, Held
from ..settings import SettingError, Settings
from ..text import listing
from ..web.client import HttpClient
from . import app_option, command, tables, terminal
from .command import Arguments, Failure, Parser, UsageError
from .side_tasks import side_tasks

EVALUATION_IS_OFF = "evaluation is off: set EVALUATOR_ENDPOINT, or pass --app module:attr"


@contextmanager
def connect(arguments: Arguments, settings: Settings) -> Iterator[Client | None]:
    """The evaluator that `--app` or the settings name."""
    worker.log.setLevel(logging.INFO)
    if arguments.app:
        calls_at_once = settings.workers * settings.claim_batch
        with app_option.start(arguments, calls_at_once, settings) as supervisor:
            app_option.wait(supervisor)
            yield supervisor
    elif arguments.processes:
        raise UsageError("--processes needs --app")
    elif settings.endpoint is None:
        yield None
    else:
        yield http_client(settings, settings.endpoint, settings.token)


def http_client(settings: Settings, url: str, token: str | None) -> Client:
    timeout = settings.request_timeout_ms / 1000
    try:
        return HttpClient(url, token, timeout=timeout, ca_file=settings.ca_file)
    except OSError:
        raise SettingError("EVALUATOR_CA_FILE holds no PEM certificate that can be read") from None


def define(parser: Parser) -> None:
    parser.add_argument(
        "--drain",
        action="store_true",
        help="exit 0 once no work is left, or 1 if the evaluator cannot take it",
    )
    app_option.add(parser, "call EVALUATOR_ENDPOINT")
    command.add_store_options(parser, "only this organization (default: all, or EVALUATOR_ORGS)")
    command.runs(parser, dispatch, "dispatch", "dispatch --drain --app evaluator:app")


def dispatch(arguments: Arguments) -> None:
    settings = Settings.read()
    if arguments.given_org:
        command.require_evaluation(settings, arguments.org)
        settings = replace(settings, orgs=(arguments.org,))
    with connect(arguments, settings) as client:
        if client is None:
            raise Failure(EVALUATION_IS_OFF)
        _dispatch(arguments, client, settings)


def _dispatch(arguments: Arguments, client: Client, settings: Settings) -> None:
    db = command.store(arguments)
    dispatcher = Dispatcher(db, client, settings)
    command.on_stop_signal(dispatcher.stop)
    if not arguments.drain:
        terminal.warn(f"dispatching to {client.url}")
    with side_tasks(db, settings, settings.orgs) as tasks, terminal.Progress() as progress:
        try:
            drained = dispatcher.run(
                drain=arguments.drain,
                on_round=lambda: progress.show(f"{dispatcher.results.total():,} results"),
            )
        except Held as cause:
            alerting.check(db, settings, held=str(cause))
            tasks.finish()
            raise Failure(f"{cause} (the work is kept)") from None
        failed = tasks.finish() if drained else []
    tables.print_statistics(dispatcher.results, [], "new result")
    if arguments.drain and not drained:
        raise Failure("stopped before the work was done; the rest is kept")
    if failed:
        raise Failure(f"the work is done, but {listing(failed)} failed")
