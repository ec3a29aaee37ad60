"""When the dispatcher asks the evaluator how it is: for /config, for /health, or with a sample."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..settings import Settings
from ..threads import Pool
from .blame import Blame
from .delivery import Client, Probe, examine, is_up, probe

log = logging.getLogger(__name__)

OUTAGE_PROBES = 3  # One dropped connection is not an outage.
_RETRY_SECS = 0.5
_SLOWEST_RETRY_SECS = 5
_CONFIG_RETRY_SECS = 15
_PING_SECS = 10  # An idle evaluator is asked this often whether it is still there.


@dataclass(slots=True)
class _Run:
    """`found` stays None if a ping is answered."""

    with_sample: bool
    started: float = field(default_factory=time.monotonic)
    is_done: bool = False
    found: Probe | None = None


class Prober:
    """Runs one probe at a time on a thread, and tells `blame`. One thread calls the methods."""

    def __init__(
        self, client: Client, blame: Blame[Any], settings: Settings, wake: Callable[[], None]
    ) -> None:
        self.answered_at = 0.0
        self._client = client
        self._blame = blame
        self._settings = settings
        self._wake = wake
        self._pool = Pool(4)  # An overdue probe keeps its thread for a while.
        self._run: _Run | None = None
        self._due_at = self._ping_at = 0.0

    @property
    def is_running(self) -> bool:
        return self._run is not None

    def heard(self, at: float, *, was_answered: bool) -> None:
        """A call or a probe has ended, so no ping is needed for a while."""
        self._ping_at = at + _PING_SECS
        if was_answered:
            self.answered_at = at

    def hasten(self) -> None:
        self._due_at = 0

    def start_if_due(self, *, is_idle: bool) -> None:
        if self._run:
            return
        now, blame, client = time.monotonic(), self._blame, self._client
        if now >= self._due_at or (blame.needs_probe and not blame.hold):
            if blame.needs_sample:
                self._start(partial(examine, client, blame.several_failed), with_sample=True)
            else:
                self._start(partial(probe, client))
        elif now >= self._ping_at and is_idle and not blame.hold:
            self._start(lambda: None if is_up(client) else probe(client))

    def collect(self) -> bool:
        """Take in a probe that has ended or is overdue. Returns whether `blame` has news."""
        run, now = self._run, time.monotonic()
        timeout = self._settings.request_timeout_ms / 1000
        # A probe can be three requests, and a stuck DNS lookup can outlast their deadlines.
        if run is None or not (run.is_done or now > run.started + 3 * timeout + 1):
            return False
        self._run = None
        found = run.found if run.is_done else Probe(hold=f"no reply within {timeout:g} s")
        self.heard(now, was_answered=found is None or found.hold is None or found.fails_all)
        if found is None:
            return False
        if found.fault and not run.with_sample:
            log.warning("the evaluator's /config is unusable: %s", found.fault)
        self._blame.probed(found, with_sample=run.with_sample)
        self._due_at = now + self._pause(found, run.with_sample)
        return True

    def _start(self, ask: Callable[[], Probe | None], *, with_sample: bool = False) -> None:
        run = self._run = _Run(with_sample)

        def task() -> None:
            try:
                run.found = ask()
            except Exception as error:
                log.exception("a probe failed unexpectedly")
                run.found = Probe(hold=f"the call raised {type(error).__name__}")
            run.is_done = True
            self._wake()

        self._pool.submit(task)

    def _pause(self, found: Probe, with_sample: bool) -> float:
        usual = self._settings.config_refresh_secs
        if self._blame.hold:
            # A sample may cost a call to a judge, so samples slow down as the hold goes on.
            slower = 1 + self._blame.failed_probes // OUTAGE_PROBES if with_sample else 1
            return min(usual, _RETRY_SECS * slower, _SLOWEST_RETRY_SECS)
        return min(usual, _CONFIG_RETRY_SECS) if found.config is None else usual
