"""huey on SQLite with fsync: a task POSTs its body, and huey stores the reply."""

import os

from huey import SqliteHuey

from .post import post

huey = SqliteHuey(filename=os.environ["PEER_DB"], fsync=True)
evaluate = huey.task(name="evaluate")(post)
