"""/metrics in Prometheus's text form, for the caller's organization."""

from collections.abc import Mapping
from typing import Any

from ..analysis.summary import percentile
from ..dispatch import health
from ..store import alerts, schedule, status
from ..store.reports.recent import recent_scores
from ..times import SECOND
from ..web.messages import Response
from .context import Context

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def metrics(context: Context) -> Response:
    with context.db.read() as tx:
        jobs, oldest = status.job_counts(tx, context.org)
        ended, unended = schedule.unscheduled(tx, context.org)
        results = status.result_counts(tx, context.org)
        latencies = status.recent_latencies(tx, context.org)
        state = health.health_of(status.dispatchers(tx, context.org)).state
        scores = recent_scores(tx, context.org)
        open_alerts = alerts.count_open(tx, context.org)
    quantiles = {str(q): percentile(latencies, q) / 1000 for q in (0.5, 0.95, 0.99) if latencies}
    families = [
        _family("queue_depth", "Jobs that are waiting or running.", jobs, "status"),
        _family("oldest_job_age_seconds", "Age of the oldest job.", {"": oldest / SECOND}),
        _family(
            "unscheduled_sessions",
            "Sessions with events that no job or result covers yet.",
            {"ended": ended, "open": unended},
            "state",
        ),
        _family("results", "Stored results. Pruning lowers it.", results, "status"),
        _family(
            "call_latency_seconds",
            "The last call of each of the newest 1,000 results.",
            quantiles,
            "quantile",
        ),
        _family(
            "dispatch_up",
            "1 if a dispatcher is running, is not held, and its latest call did not fail.",
            {"": int(state == health.HEALTHY)},
        ),
        _family(
            "dispatch_state",
            "1 for the state that dispatch is in.",
            {it: int(it == state) for it in health.STATES},
            "state",
        ),
        _family(
            "score_mean",
            "The mean of the scores given in the last hour.",
            {(it.agent_id, it.key): it.mean for it in scores},
            "agent",
            "key",
        ),
        _family(
            "score_sessions",
            "How many sessions are in that mean.",
            {(it.agent_id, it.key): it.sessions for it in scores},
            "agent",
            "key",
        ),
        _family("open_alerts", "Alerts that have not resolved.", open_alerts, "kind"),
    ]
    content_type = "text/plain; version=0.0.4; charset=utf-8"
    return Response(200, "".join(families).encode(), [("Content-Type", content_type)])


def _family(name: str, about: str, samples: Mapping[Any, float], *labels: str) -> str:
    """With several labels, each key of `samples` is a tuple of their values."""
    name, kind = f"evaluator_{name}", "summary" if "quantile" in labels else "gauge"
    lines = [f"# HELP {name} {about}", f"# TYPE {name} {kind}"]
    for key, value in samples.items():
        texts = zip(labels, key if len(labels) > 1 else [key], strict=False)
        pairs = ",".join(f'{label}="{text.translate(_ESCAPES)}"' for label, text in texts)
        lines.append(f"{name}{{{pairs}}} {value}" if labels else f"{name} {value}")
    return "\n".join(lines) + "\n"
