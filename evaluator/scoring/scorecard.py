"""Scorers, combined into one evaluator."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ..text import plural
from ..threads import is_ctrl_c, resolve
from ..wire import EvalError, EvalRequest, EvalResponse, WireError, as_score
from .session import Session
from .unscored import Unavailable, Unscored

log = logging.getLogger(__package__)

_PASSING_FAULTS = (Unavailable, ConnectionError, TimeoutError)


@dataclass(frozen=True, slots=True)
class Score:
    """A finite number, and why."""

    value: float
    reason: str = ""


Verdict = Score | float | None
Scorer = Callable[[Session], Verdict | Awaitable[Verdict]]


class Scorecard:
    """An `@app.evaluator` handler. Each keyword is a score key, and its value the scorer."""

    def __init__(self, /, **scorers: Scorer) -> None:
        if not scorers:
            raise ValueError("a Scorecard needs a scorer, as in Scorecard(completion=completion)")
        for key, scorer in scorers.items():
            if not callable(scorer):
                raise TypeError(f"the scorer for {key!r} is not a function")
        self.scorers = scorers

    def __call__(self, request: EvalRequest) -> EvalResponse | EvalError:
        return self.score(Session(request))

    def score(self, session: Session) -> EvalResponse | EvalError:
        reply = EvalResponse()
        scores, reasoning, errors = {}, {}, {}
        for key, scorer in self.scorers.items():
            try:
                verdict = resolve(scorer(session))
                if isinstance(verdict, Score):
                    scores[key], reason = _number(verdict.value, key), str(verdict.reason or "")
                    if reason:
                        reasoning[key] = reason
                elif verdict is not None:
                    scores[key] = _number(verdict, key)
            except BaseException as error:
                if is_ctrl_c(error):
                    raise
                errors[key] = _report(error, key, session)
                reply.retry |= isinstance(error, _PASSING_FAULTS)
        reply.scores, reply.reasoning, reply.errors = scores, reasoning or None, errors or None
        reply.summary = f"{len(scores)} of {plural(len(self.scorers), 'scorer')} gave a score."
        if errors:
            failures = "; ".join(f"{key} ({cause})" for key, cause in errors.items())
            if len(errors) == len(self.scorers) and not reply.retry:
                return EvalError(f"every scorer failed: {failures}")
            reply.summary += f" Failed: {failures}."
        return reply


def _number(value: float, key: str) -> float:
    try:
        return as_score(value, key)
    except WireError:
        raise Unscored("it returned no finite number") from None


def _report(error: BaseException, key: str, session: Session) -> str:
    """Log a scorer's failure, and return the cause to show."""
    explained = isinstance(error, Unscored)
    cause = (explained and str(error)) or type(error).__name__
    fields = {"score_key": key, "session_id": session.session_id}
    log.error("scorer %s failed: %s", key, cause, exc_info=not explained, extra=fields)
    return cause
