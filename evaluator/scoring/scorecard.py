"""Scorers, combined into one evaluator."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ..text import plural
from ..threads import resolve
from ..wire import EvalError, EvalRequest, EvalResponse, WireError, as_score
from .session import Session, Unscored

log = logging.getLogger(__package__)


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
        session = Session(request)
        scores, reasoning, failures = {}, {}, []
        for key, scorer in self.scorers.items():
            try:
                score = _as_score(resolve(scorer(session)), key)
            except Exception as error:
                explained = isinstance(error, Unscored)
                cause = str(error) if explained else type(error).__name__
                fields = {"score_key": key, "session_id": request.session_id}
                log.error("scorer %s failed: %s", key, cause, exc_info=not explained, extra=fields)
                failures.append(f"{key} ({cause})")
                continue
            if score is not None:
                scores[key] = score.value
                if score.reason:
                    reasoning[key] = score.reason
        if len(failures) == len(self.scorers):
            return EvalError(f"every scorer failed: {'; '.join(failures)}")
        summary = f"{len(scores)} of {plural(len(self.scorers), 'scorer')} gave a score."
        if failures:
            summary += f" Failed: {'; '.join(failures)}."
        return EvalResponse(scores, reasoning or None, summary)


def _as_score(verdict: Verdict, key: str) -> Score | None:
    if verdict is None:
        return None
    value, reason = (verdict.value, verdict.reason) if isinstance(verdict, Score) else (verdict, "")
    try:
        return Score(as_score(value, key), str(reason or ""))
    except WireError:
        raise Unscored("it returned no finite number") from None
