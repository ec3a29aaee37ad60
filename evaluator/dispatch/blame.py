"""Whether a failed call is its session's fault or the evaluator's, and so whether to hold.

No I/O and no clock: the worker reports calls and probes, and asks what to do.

- A call that may show a fault of the endpoint is kept in doubt, and nothing more is sent, until
  an invented session has been tried. If that fails too, dispatch holds and the calls cost nothing.
- A refusal is in doubt at once. A 5xx or a timeout is only if two sessions fail with no success
  between them, so one session that always fails is still to blame.
- When the connection drops with several calls in flight, none of them is to blame yet. Each is
  sent again alone.
"""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ..wire import EvaluatorConfig
from .delivery import Attempt, Probe, Sign
from .policy import Outcome, Transient, Undelivered

T = TypeVar("T")

_FAILURES = (Sign.FAILS, Sign.SILENT, Sign.DROPPED)
_REFUSALS = (Sign.WRONG_TOKEN, Sign.WRONG_PATH)
_MAY_BE_DOWN = (Sign.SILENT, Sign.DROPPED, Sign.UNREACHABLE)


@dataclass
class Blame(Generic[T]):
    """`settled` collects the calls whose outcome is decided, for the worker to record.

    `failure` is the cause of the latest failed call, if none has succeeded since.
    """

    config: EvaluatorConfig = field(default_factory=EvaluatorConfig)
    hold: str | None = None
    failure: str | None = None
    needs_probe: bool = True
    needs_sample: bool = False
    failed_probes: int = 0
    settled: list[tuple[T, Outcome]] = field(default_factory=list)
    in_doubt: list[tuple[T, Outcome]] = field(default_factory=list)
    _failed_sessions: set[int] = field(default_factory=set)
    _trials: int = 0

    @property
    def several_failed(self) -> bool:
        return len(self._failed_sessions) > 1

    def allowance(self, free: int) -> int:
        """How many calls may start. A hold lets one by, in case only the sample is refused."""
        if self.hold:
            allowed, self._trials = min(free, self._trials), 0
            return allowed
        return 0 if self.needs_probe else free

    def called(
        self, call: T, session: int, attempt: Attempt, *, had_company: bool, is_trial: bool
    ) -> None:
        outcome, sign = attempt
        if sign is Sign.WORKS:
            self.failure = None
            self._failed_sessions.clear()
            if self.needs_sample:
                self.needs_sample, self.needs_probe = False, True
            self.give_up_doubt()
        elif sign is not Sign.NONE:
            self.failure = getattr(outcome, "cause", None) or getattr(outcome, "error", None)
        self.needs_probe |= sign in _MAY_BE_DOWN
        if sign is Sign.DROPPED and had_company and isinstance(outcome, Transient):
            self.settled.append((call, Undelivered(outcome.cause, alone=True)))
        elif sign not in _FAILURES + _REFUSALS:
            self.settled.append((call, outcome))
        elif is_trial or (self.hold and self.needs_sample):
            self.settled.append((call, Undelivered(self.hold or self.failure or "")))
        else:
            self._failed_sessions.add(session)
            self.in_doubt.append((call, outcome))
            if self.several_failed or sign in _REFUSALS:
                self.needs_probe = self.needs_sample = True

    def give_up_doubt(self) -> None:
        """Blame the sessions in doubt, unless a sample is about to decide."""
        if not self.needs_sample:
            self.settled += self.in_doubt
            self.in_doubt.clear()

    def probed(self, found: Probe, *, with_sample: bool) -> None:
        self.config = found.config or self.config
        if self.needs_sample and not with_sample:
            return  # It began before the doubt did.
        self.hold, self.needs_probe = found.hold, False
        self.failed_probes = self.failed_probes + 1 if found.hold else 0
        if not with_sample:
            return
        if found.hold and found.fails_all:
            self.in_doubt = [(call, Undelivered(found.hold)) for call, _ in self.in_doubt]
            self._trials = int(found.config is not None or found.fault is not None)
        self.needs_sample = False
        self.give_up_doubt()
        self.needs_sample = found.fails_all
        if not found.fails_all:
            self._failed_sessions.clear()
