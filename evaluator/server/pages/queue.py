"""The Queue page: the evaluator's health, and the work that waits or has failed."""

from ...dispatch import health
from ...store import schedule, status
from ...store.evaluations import count_evaluations, list_evaluations
from ...store.filters import Filter
from ...store.results import Json
from ...store.status import Heartbeat
from ...text import plural, shorten
from ...times import format_span, format_time
from ...web.messages import Response
from ..context import Context
from . import controls, layout, parts
from .markup import Markup, h, url

_PAGE_SIZE = 50


def page(context: Context) -> Response:
    org, cursor = context.org, context.query.one("cursor")
    with context.db.read() as tx:
        running = status.dispatchers(tx, org)
        counts, oldest = status.job_counts(tx, org)
        ended, unended = schedule.unscheduled(tx, org)
        jobs = status.list_jobs(tx, Filter(org), _PAGE_SIZE, cursor)
        failures = Filter(org, statuses=("error", "timeout"), latest=True)
        failed = list_evaluations(tx, failures, _PAGE_SIZE).rows
        failed_count = count_evaluations(tx, failures)
    state = health.health_of(running).state
    age = f"oldest {format_span(oldest)}" if oldest else "none waiting"
    tiles = parts.tiles(
        ("Evaluator", state.capitalize(), f"dispatchers running: {len(running)}"),
        ("Queued", f"{counts['pending']:,}", age),
        ("Polling", f"{counts['polling']:,}", "with the evaluator"),
        ("Ended", f"{ended:,}", "not yet queued"),
        ("Open", f"{unended:,}", "not yet ended"),
    )
    pager = parts.pager(
        ("Newest", cursor and "/queue"),
        ("Older", jobs.next_cursor and controls.same_page(context, cursor=jobs.next_cursor)),
    )
    content = (
        h.h1("Queue"),
        tiles,
        _dispatchers(running),
        parts.first_step(context)
        or (_waiting(jobs.rows), pager, _failed(context, failed, failed_count)),
    )
    return layout.page(context, "/queue", "Queue", content)


def _dispatchers(running: list[Heartbeat]) -> Markup | None:
    rows = [
        [
            it.endpoint,
            parts.badge(health.state_of(it).state),
            parts.moment(format_time(it.answered_at), seconds=True) if it.answered_at else "never",
            _cause(health.state_of(it).cause),
        ]
        for it in running
    ]
    head = ["Evaluator", "State", "Last answered (UTC)", ""]
    return parts.card("Dispatchers", parts.table(head, rows)) if rows else None


def _waiting(jobs: list[Json]) -> Markup:
    if not jobs:
        advice = "Nothing is waiting. A session is queued when it ends, or by Run evaluation."
        return parts.card("Waiting", h.p(advice, class_="faint"))
    rows = [
        [
            parts.session_link(job["session_id"]),
            parts.badge(job["status"]),
            job["attempt_count"],
            parts.moment(job["next_attempt_at"], seconds=True),
            _cause(job["last_error"]),
        ]
        for job in jobs
    ]
    head = ["Session", "Status", "Attempts", "Next try (UTC)", "Last error"]
    return parts.card("Waiting", parts.table(head, rows))


def _failed(context: Context, results: list[Json], count: int) -> Markup:
    if not results:
        return parts.card("Failed", h.p("No session's latest result is a failure.", class_="faint"))
    rows = [
        [
            parts.session_link(it["session_id"]),
            parts.badge(it["status"]),
            _cause(it["error"]),
            it["attempt_count"],
            parts.moment(it["completed_at"], seconds=True),
        ]
        for it in results
    ]
    total = plural(count, "session")
    shown = f"The newest {len(results)} of {total}." if count > len(results) else f"{total}."
    advice = context.settings.evaluates(context.org) and (
        h.p("Once the cause is fixed, run:", class_="faint"),
        parts.command(context, "re-evaluate --status error,timeout"),
    )
    return parts.card(
        "Failed",
        h.p(shown, class_="faint"),
        parts.table(["Session", "Status", "Cause", "Attempts", "Failed (UTC)"], rows),
        advice,
        aside=h.a("All failed sessions", href=url("/", status="error,timeout")),
    )


def _cause(text: str | None) -> Markup:
    return h.span(shorten(text or "", 400), class_="cause")
