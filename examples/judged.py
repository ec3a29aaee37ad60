"""The rules and a model's judgement, as durable jobs that any worker can answer for.

JUDGE_URL=http://127.0.0.1:8000/v1 JUDGE_MODEL=local gunicorn -w 2 --threads 8 examples.judged:app
"""

import os

from evaluator import Evaluator, EvaluatorConfig
from evaluator.jobs import Jobs
from evaluator.scoring import RULES, Judge, Scorecard

helpful = Judge(
    "Did the agent resolve the user's request?",
    url=os.environ["JUDGE_URL"],
    model=os.environ.get("JUDGE_MODEL", "local"),
)
jobs = Jobs(Scorecard(**RULES, helpful=helpful), os.environ.get("JOBS_DB", "jobs.db"))

app = Evaluator(token=os.environ.get("EVALUATOR_TOKEN"), version="judged-1")
app.evaluator(jobs.submit)
app.job_lookup(jobs.lookup)
app.config(lambda: EvaluatorConfig(inactivity_timeout_secs=1800))
