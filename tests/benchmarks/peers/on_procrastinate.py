"""Procrastinate on PostgreSQL: a task POSTs its body and stores the reply."""

import os
import threading

import procrastinate
import psycopg

from .post import post

app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=os.environ["PEER_DB"]))
local = threading.local()


@app.task(name="evaluate")
def evaluate(body):
    if not hasattr(local, "connection"):
        local.connection = psycopg.connect(os.environ["PEER_DB"], autocommit=True)
    local.connection.execute("INSERT INTO replies VALUES (%s)", [post(body)])
