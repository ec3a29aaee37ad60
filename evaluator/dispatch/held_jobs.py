"""The pending jobs of the `--app` processes, by the names under which callers poll them.

A job may live only in its process's memory, so its request is kept to be sent again.
"""

import secrets
import time
import zlib

from ..web.messages import Response, json_response
from ..wire import parse_json
from .hosts import HeldJob, Host, HostCall

_SWEEP_SECS = 60


class HeldJobs:
    def __init__(self, lifetime_secs: float) -> None:
        self._lifetime_secs = lifetime_secs
        self._by_name: dict[str | None, HeldJob] = {}
        self._swept_at = time.monotonic()

    def get(self, name: str | None) -> HeldJob | None:
        return self._by_name.get(name)

    def drop(self, name: str | None) -> HeldJob | None:
        if job := self._by_name.pop(name, None):
            job.host.jobs.discard(job)
        return job

    def track(self, host: Host, call: HostCall, response: Response) -> Response:
        """Note the job that a reply starts or ends. Returns the reply for the caller."""
        job = self.drop(call.job_name)
        reply = parse_json(response.body) if b'"pending"' in response.body else {}
        if reply.get("status") != "pending" or not (job or call.body):
            return response
        if job is None:
            job = HeldJob(zlib.compress(call.body, 1), host, time.monotonic() + self._lifetime_secs)
        job.host, job.job_id = host, reply["job_id"]
        name = call.job_name or job.job_id
        if name in self._by_name:  # Two processes may count their jobs from the same number.
            name += f"~{secrets.token_hex(4)}"
        self._by_name[name] = job
        host.jobs.add(job)
        return response if name == job.job_id else json_response({**reply, "job_id": name})

    def sweep(self, now: float) -> None:
        """A job that nobody polls must not be kept for ever."""
        if now > self._swept_at + _SWEEP_SECS:
            self._swept_at = now
            for name in [name for name, job in self._by_name.items() if now > job.expires_at]:
                self.drop(name)
