"""`serve`: the whole product in one process."""

import threading

from ..dispatch.delivery import Client
from ..dispatch.watcher import Watcher
from ..dispatch.worker import Dispatcher
from ..server.application import Operator
from ..settings import Settings
from ..web.httpd import Server
from . import app_option, command, dispatch, ingest, terminal
from .command import Arguments, Failure, Parser
from .side_tasks import side_tasks


def define(parser: Parser) -> None:
    command.add_paths(parser, "*")
    app_option.add(parser, "call EVALUATOR_ENDPOINT")
    parser.add_argument(
        "--watch", metavar="DIR", action="append", default=[], help="follow a spool folder"
    )
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument(
        "--port", type=int, default=8400, help="0 picks a free one (default: %(default)s)"
    )
    command.add_store_options(parser)
    command.runs(
        parser,
        serve,
        "serve --app evaluator:app examples/sessions",
        "serve --app my_evaluator:app --watch ~/.failproofai/custom-agents",
    )


def serve(arguments: Arguments) -> None:
    command.require_paths(arguments.paths)
    settings = Settings.read()
    with dispatch.connect(arguments, settings) as client:
        _serve(arguments, client, settings)


def _serve(arguments: Arguments, client: Client | None, settings: Settings) -> None:
    org = arguments.org
    db = command.store(arguments)
    operator = Operator(db, settings)
    try:
        server = Server(arguments.host, arguments.port, operator)
    except (OSError, OverflowError) as error:
        address = f"{arguments.host}:{arguments.port}"
        raise Failure(f"cannot listen on {address} ({error}); try another --port") from None
    if arguments.paths:
        terminal.say(ingest.describe(*ingest.ingest_paths(db, org, arguments.paths)))

    stopped = threading.Event()
    dispatcher = client and Dispatcher(db, client, settings)
    command.on_stop_signal(dispatcher.stop if dispatcher else stopped.set)
    if arguments.watch:
        watcher = Watcher(db, org, arguments.watch)
        threading.Thread(target=watcher.run, args=(stopped,), daemon=True).start()
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    if client:
        terminal.say(f"Sessions are evaluated by {arguments.app or client.url}.")
    else:
        terminal.say((f"Note: {dispatch.EVALUATION_IS_OFF}.", terminal.YELLOW))
    for line in operator.welcome(org, server.url):
        terminal.say(line)
    terminal.say("Dashboard and API: ", (server.url, terminal.BOLD))
    terminal.flush()
    try:
        # The API serves every organization.
        with side_tasks(db, settings, None, is_dispatching=bool(dispatcher)):
            if dispatcher:
                dispatcher.run()
            else:
                stopped.wait()
    finally:
        stopped.set()
        server.shutdown()
        server.server_close()
