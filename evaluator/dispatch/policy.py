"""What a reply means and what happens next. No I/O, no clock and no randomness."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ..settings import Settings
from ..store.queue import Progress, Wait
from ..store.results import Result
from ..text import clip_bytes, shorten, storable
from ..times import DAY, SECOND, format_span
from ..web.errors import backoff, is_transient, retry_after
from ..web.messages import Response
from ..wire import (
    MAX_REQUEST_BYTES,
    EvalError,
    EvalResponse,
    EvaluatorConfig,
    JobPending,
    WireError,
    as_reply,
    parse_json,
)

MAX_SUMMARY_BYTES = 8192
MAX_ERROR_BYTES = 2048
MAX_KEY_BYTES = 256
MAX_JOB_ID_CHARS = 2048
_FIRST_RETRY_SECS, _LONGEST_RETRY_SECS = 2, 1800
_LONGEST_WAIT_SECS = 3600


@dataclass(frozen=True, slots=True)
class Pending:
    path: str
    next_poll_secs: int | None


@dataclass(frozen=True, slots=True)
class Transient:
    """Worth another attempt. `partial` has the scores that did arrive, if only some failed."""

    cause: str
    retry_after: float = 0
    partial: Result | None = None


@dataclass(frozen=True, slots=True)
class Undelivered:
    """Not this session's fault, so it costs no attempt. With `alone`, that is yet to be seen."""

    cause: str
    alone: bool = False


Outcome = Result | Pending | Transient | Undelivered


def failure(cause: str, version: str | None = None, status: str = "error") -> Result:
    return Result(status, error=clip_bytes(cause, MAX_ERROR_BYTES), version=version)


def too_large(size: int) -> Result:
    return failure(
        f"the session is {size:,} bytes ({size / 2**20:.1f} MiB), over the protocol's limit of "
        f"{MAX_REQUEST_BYTES:,} (25 MiB)"
    )


def classify(response: Response, poll_path: str | None = None) -> Outcome:
    """The meaning of the reply to a POST, or to a poll of `poll_path`."""
    version = clip_bytes(response.header("x-evaluator-version"), MAX_KEY_BYTES) or None
    if is_transient(response):
        return Transient(describe(response), retry_after(response))
    if not 200 <= response.status < 300:
        return failure(describe(response), version)
    try:
        document = parse_json(response.body)
        if not isinstance(document, dict):
            raise WireError("body: expected an object")
        reply = as_reply(document, poll_path)
        if isinstance(reply, EvalError):
            return failure(reply.error, version)
        if isinstance(reply, JobPending):
            path = _checked_path(reply.job_id) if document.get("job_id") else reply.job_id
            return Pending(path, reply.next_poll_secs)
        _check_scores(document)
        result = result_of(reply, version)
        if not reply.retry:
            return result
        causes = [f"{key}: {cause}" for key, cause in (result.errors or {}).items()]
        return Transient("; ".join(causes) or "the evaluator asked for a retry", partial=result)
    except WireError as error:
        return failure(f"the evaluator's reply breaks the protocol: {error}", version)


def describe(response: Response) -> str:
    """A reply that is not 2xx, for people."""
    if 300 <= response.status < 400:
        return f"HTTP {response.status}: redirects are not followed; use the evaluator's final URL"
    try:
        detail = parse_json(response.body)["error"]
    except (WireError, LookupError, TypeError):
        detail = None
    text = detail if isinstance(detail, str) else response.body[:1200].decode(errors="replace")
    return f"HTTP {response.status}: {storable(shorten(text, 300))}".removesuffix(": ")


def decide(
    progress: Progress,
    outcome: Outcome,
    now: int,
    settings: Settings,
    config: EvaluatorConfig,
    jitter: float,
) -> Result | Wait:
    """The result, or when to go on. `jitter` is a random number in 0..1."""
    if isinstance(outcome, Undelivered):
        alone = int(progress.alone or outcome.alone)
        return Wait(progress._replace(alone=alone), now, "held", outcome.cause or None)
    attempts, failures, poll_path, deadline, alone, follow_up_until = progress
    is_failure = isinstance(outcome, Transient) and outcome.partial is None
    attempts += poll_path is None or is_failure
    if isinstance(outcome, Result):
        outcome.attempt_count = attempts
        return outcome
    if isinstance(outcome, Transient) and outcome.partial:
        after = Progress(attempts, follow_up_until=follow_up_until)
        return _seek_the_rest(after, outcome.partial, outcome.cause, now, settings, jitter)

    if isinstance(outcome, Pending):
        failures, poll_path, name, cause = 0, outcome.path, "pending", None
        deadline = deadline or now + round(settings.max_poll_duration_secs * SECOND)
        asked = (outcome.next_poll_secs, config.default_poll_interval_secs)
        wait = max(next((s for s in asked if s is not None), settings.polling_interval_secs), 1)
    else:
        # Failing alone shows that the call which was lost among others was this one's fault too.
        lost = alone and not failures and settings.max_attempts > 1
        attempts, failures = attempts + lost, failures + 1 + lost
        name, cause = "retry", clip_bytes(outcome.cause, MAX_ERROR_BYTES)
        wait = max(_backoff(failures, jitter), outcome.retry_after)

    if deadline is not None and now >= deadline:
        allowed = format_span(settings.max_poll_duration_secs * SECOND)
        last = f"; the last poll failed: {cause}" if cause else ""
        reason = f"still pending after {allowed} (EVALUATOR_MAX_POLL_DURATION_SECS){last}"
        result = failure(reason, status="timeout")
    elif failures >= settings.max_attempts:
        result = failure(
            f"{cause} (gave up after {attempts} attempts)" if attempts > 1 else cause or ""
        )
    else:
        due_at = now + round(min(wait, _LONGEST_WAIT_SECS) * SECOND)
        after = Progress(
            attempts, failures, poll_path, deadline, alone * is_failure, follow_up_until
        )
        return Wait(after, min(due_at, deadline or due_at), name, cause)
    result.attempt_count = attempts
    return result


def _seek_the_rest(
    progress: Progress, partial: Result, cause: str, now: int, settings: Settings, jitter: float
) -> Result | Wait:
    """Retry as usual. Then keep the scores that there are, and go on trying for a day."""
    partial.attempt_count = progress.attempts
    due_at = now + round(_backoff(progress.attempts, jitter) * SECOND)
    wait = Wait(progress, due_at, "retry", clip_bytes(cause, MAX_ERROR_BYTES))
    if progress.follow_up_until is not None:
        return wait if now < progress.follow_up_until else partial
    if progress.attempts < settings.max_attempts:
        return wait
    return wait._replace(progress=progress._replace(follow_up_until=now + DAY), partial=partial)


def _backoff(failures: int, jitter: float) -> float:
    return backoff(failures, _FIRST_RETRY_SECS, _LONGEST_RETRY_SECS, jitter)


def path_to_poll(job_id: str) -> str:
    return f"/evaluate/{quote(job_id, safe='', errors='surrogatepass')}"


def _checked_path(job_id: str) -> str:
    if len(job_id) > MAX_JOB_ID_CHARS:
        raise WireError(f"job_id: over the limit of {MAX_JOB_ID_CHARS:,} characters")
    return path_to_poll(job_id)


def _check_scores(document: dict[str, Any]) -> None:
    for key, value in (document.get("scores") or {}).items():
        if isinstance(value, bool):  # A handler's bool is a score, but JSON's true is no number.
            raise WireError(f"scores[{key!r}]: expected a finite number")
        if len(storable(key).encode()) > MAX_KEY_BYTES:
            raise WireError(f"a score key is over the limit of {MAX_KEY_BYTES} bytes")


def result_of(reply: EvalResponse, version: str | None) -> Result:
    scores = reply.scores and {storable(key): value for key, value in reply.scores.items()}
    reasoning = reply.reasoning and {storable(key): why for key, why in reply.reasoning.items()}
    summary = reply.summary and clip_bytes(reply.summary, MAX_SUMMARY_BYTES)
    errors = {
        clip_bytes(key, MAX_KEY_BYTES): clip_bytes(cause, MAX_ERROR_BYTES)
        for key, cause in (reply.errors or {}).items()
    }
    return Result("done", scores, reasoning, summary, version=version, errors=errors or None)
