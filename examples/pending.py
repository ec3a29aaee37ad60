"""An async evaluator that answers `JobPending` and is polled.

Its jobs live in one process's memory. For jobs that outlive a restart, see judged.py.
"""

import asyncio
import os
import secrets

from evaluator import EvalRequest, EvalResponse, Evaluator, JobPending
from evaluator.scoring import Session

app = Evaluator(token=os.environ.get("EVALUATOR_TOKEN"))
jobs: dict[str, asyncio.Task[EvalResponse]] = {}


async def grade(request: EvalRequest) -> EvalResponse:
    await asyncio.sleep(0.2)  # Stands for a slow call to another service.
    return EvalResponse(scores={"answered": Session(request).final_answer is not None})


@app.evaluator
async def submit(request: EvalRequest) -> JobPending:
    job_id = secrets.token_hex(16)
    jobs[job_id] = asyncio.create_task(grade(request))
    return JobPending(job_id, next_poll_secs=1)


@app.job_lookup
async def lookup(job_id: str) -> EvalResponse | JobPending | None:
    if job_id not in jobs:
        return None
    return jobs.pop(job_id).result() if jobs[job_id].done() else JobPending(job_id, 1)
