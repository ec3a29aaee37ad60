"""Evaluators for the tests to serve. A session's id says what its handler should do."""

import asyncio
import ctypes
import logging
import os
import sys
import threading
import time

from evaluator import EvalError, EvalResponse, Evaluator, JobPending
from evaluator.jobs import Jobs

TOKEN = "s3cret"
plain, asynchronous = Evaluator(TOKEN, version="3"), Evaluator(TOKEN, version="3")
first_loop = []


@plain.evaluator
def evaluate(request):
    if request.session_id == "raise":
        raise RuntimeError("private detail")
    if request.session_id == "slow":
        time.sleep(1)
    return {
        "pending": JobPending("a/b%2F ?é", 30),
        "error": EvalError("cannot"),
        "dict": {"status": "done", "scores": {"k": True}, "unknown": 1},
        "nonsense": 42,
    }.get(request.session_id) or EvalResponse({"events": len(request.events)})


@plain.job_lookup
def lookup(job_id):
    return None if job_id == "missing" else EvalResponse(summary=job_id)


@asynchronous.evaluator
async def evaluate_async(request):
    first_loop.append(asyncio.get_running_loop())
    assert first_loop[0] is first_loop[-1], "an async client would have lost its loop"
    await asyncio.sleep(0)
    return evaluate(request)


@asynchronous.job_lookup
async def lookup_async(job_id):
    return lookup(job_id)


@asynchronous.config
async def config_async():
    return {"inactivity_timeout_secs": 60}


plain.config(lambda: {"inactivity_timeout_secs": 60})


def slow_jobs():
    """Durable jobs whose handler takes JOB_SECS."""

    def handler(request):
        logging.warning("running %s", request.session_id)
        time.sleep(float(os.environ["JOB_SECS"]))
        return EvalResponse({"ran": 1})

    jobs, app = Jobs(handler, os.environ["JOBS_DB"], lease_secs=0.5), Evaluator()
    app.evaluator(jobs.submit)
    app.job_lookup(jobs.lookup)
    return app


def kills_its_parent(request):
    os.kill(os.getppid(), 9)


def misbehave(name):
    """Does what the first word of `name` says."""
    actions = {
        "sleep": lambda: time.sleep(600),
        "spin": lambda: [None for _ in iter(int, 1) if False],
        "gil": lambda: ctypes.PyDLL(None).sleep(600),
        "exit": lambda: os._exit(9),
        "sysexit": sys.exit,
        "segfault": lambda: ctypes.string_at(0),
        "slow": lambda: time.sleep(0.15),
    }
    print("handling", name, "in", os.getpid())
    actions.get(name.split("-")[0], int)()


def unruly(request):
    misbehave(request.session_id)
    return EvalResponse({"ran": 1})


in_memory, held = Evaluator(), []


@in_memory.evaluator
def hold(request):
    """Job ids count from 0 in each process. A session named later-X does X in the background."""
    misbehave(request.session_id)
    if request.session_id.startswith("later-"):
        threading.Timer(0.1, misbehave, [request.session_id.removeprefix("later-")]).start()
    held.append(EvalResponse({"pid": os.getpid()}, summary=request.session_id))
    return JobPending(str(len(held) - 1), 1)


in_memory.job_lookup(lambda job_id: held[int(job_id)])
