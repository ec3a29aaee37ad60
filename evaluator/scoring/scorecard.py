"""Scorers, combined into one evaluator."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ..text import plural
from ..threads import is_ctrl_c, resolve
from ..wire import EvalError, EvalRequest, EvalResponse, WireError, as_score
from .session import Session, Unavailable, Unscored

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
        scores, reasoning, errors, retry = {}, {}, {}, False
        for key, scorer in self.scorers.items():
            try:
                verdict = resolve(scorer(session))
                if verdict is None:
                    continue
                scores[key], reason = _value_and_reason(verdict, key)
            except BaseException as error:
                if is_ctrl_c(error):
                    raise
                explained = isinstance(error, Unscored)
                cause = (explained and str(error)) or type(error).__name__
                fields = {"score_key": key, "session_id": session.session_id}
                log.error("scorer %s failed: %s", key, cause, exc_info=not explained, extra=fields)
                errors[key] = cause
                retry = retry or isinstance(error, _PASSING_FAULTS)
                continue
            if reason:
                reasoning[key] = reason
        failures = "; ".join(f"{key} ({cause})" for key, cause in errors.items())
        if len(errors) == len(self.scorers) and not retry:
            return EvalError(f"every scorer failed: {failures}")
        summary = f"{len(scores)} of {plural(len(self.scorers), 'scorer')} gave a score."
        if errors:
            summary += f" Failed: {failures}."
        return EvalResponse(scores, reasoning or None, summary, errors or None, retry)


def _value_and_reason(verdict: Score | float, key: str) -> tuple[float, str]:
    value, reason = (verdict.value, verdict.reason) if isinstance(verdict, Score) else (verdict, "")
    try:
        return as_score(value, key), str(reason or "")
    except WireError:
        raise Unscored("it returned no finite number") from None
