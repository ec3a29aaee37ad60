"""Whatever a user's code raises, it costs one session and no shared thread."""

import asyncio
import json
import threading
from queue import SimpleQueue

import pytest

from evaluator import Evaluator
from evaluator.scoring import Scorecard
from evaluator.testing import Client, StatusError, request
from evaluator.threads import Pool

ESCAPES = [SystemExit, asyncio.CancelledError, BaseException]


def plain(kind):
    def function(_):
        raise kind

    return function


def awaited(kind):
    async def function(_):
        raise kind

    return function


def in_a_task(kind):
    async def function(session):
        await asyncio.create_task(awaited(kind)(session))

    return function


async def healthy(_):
    await asyncio.sleep(0)
    return 1


def app_of(handler):
    app = Evaluator(allow_anonymous=True)
    app.evaluator(handler)
    return app


async def asgi_status(app):
    sent = []

    async def receive():
        return {"type": "http.request", "body": json.dumps(request().to_dict()).encode()}

    async def send(message):
        sent.append(message)

    await app({"type": "http", "method": "POST", "path": "/evaluate", "headers": []}, receive, send)
    return sent[0]["status"]


def test_an_async_handler_can_call_a_scorecard_with_an_async_scorer():
    async def handler(session):
        return Scorecard(k=healthy)(session)

    assert Client(app_of(handler)).evaluate(request()).scores == {"k": 1}
    assert asyncio.run(asgi_status(app_of(handler))) == 200


@pytest.mark.parametrize("style", [plain, awaited, in_a_task])
@pytest.mark.parametrize("kind", ESCAPES)
def test_a_scorers_exit_is_its_own_error(style, kind):
    reply = Scorecard(bad=style(kind), good=healthy)(request())
    assert (reply.scores, reply.errors, reply.retry) == ({"good": 1}, {"bad": kind.__name__}, False)


@pytest.mark.parametrize("style", [plain, awaited])
@pytest.mark.parametrize("kind", ESCAPES)
def test_a_handlers_exit_is_one_500(style, kind):
    with pytest.raises(StatusError, match="500"):
        Client(app_of(style(kind))).evaluate(request())
    assert asyncio.run(asgi_status(app_of(style(kind)))) == 500
    assert Client(app_of(Scorecard(k=healthy))).evaluate(request()).scores == {"k": 1}


def test_ctrl_c_stops_only_the_main_thread():
    client, replies = Client(app_of(Scorecard(k=plain(KeyboardInterrupt)))), SimpleQueue()
    with pytest.raises(KeyboardInterrupt):
        client.evaluate(request())
    threading.Thread(target=lambda: replies.put(client.evaluate(request()))).start()
    assert "KeyboardInterrupt" in replies.get(timeout=5).error


def test_a_server_can_still_cancel_a_request():
    async def slow(_):
        await asyncio.sleep(60)

    async def cancelled():
        task = asyncio.create_task(asgi_status(app_of(slow)))
        await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(cancelled()) == hasattr(asyncio.Task, "cancelling")


@pytest.mark.parametrize("kind", ESCAPES)
def test_a_pool_outlives_its_tasks(kind):
    pool, ran = Pool(1), threading.Event()
    pool.submit(lambda: plain(kind)(None))
    pool.submit(ran.set)
    assert ran.wait(5)
