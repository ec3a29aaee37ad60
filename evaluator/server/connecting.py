"""What to tell someone who wants to sign in or connect an agent."""

from ..db import Database
from ..invocation import command_line
from ..settings import DEFAULT_ORG, Settings
from ..store import keys


def welcome(db: Database, settings: Settings, org: str, url: str) -> list[str]:
    """Return the lines that `serve` prints. With no key at all, this makes the first one."""
    secret = None
    if settings.admin_key:
        pick = "" if org == DEFAULT_ORG else f", and pick the organization {org}"
        lines = [f"Sign in with EVALUATOR_ADMIN_KEY{pick}."]
    else:
        with db.write() as tx:
            secret, has_admin = keys.create_first(tx, org), keys.has_admin(tx)
        if secret:
            lines = [f"Sign in with this admin key, which is shown only once: {secret}"]
        elif has_admin:
            lines = ["Sign in with your key."]
        else:
            make_admin = command_line("keys create NAME --admin", org)
            lines = [f"Sign in with your key. There is no admin key; `{make_admin}` makes one."]
    return [
        *lines,
        f"Make another key with `{command_line('keys create NAME', org)}`.",
        "To send an agent's OpenTelemetry traces here, set:",
        *(f"  {line}" for line in exporter_settings(url, secret or "KEY")),
    ]


def exporter_settings(url: str, key: str = "KEY") -> list[str]:
    """These two variables point an OpenTelemetry exporter at this server."""
    return [
        f"export OTEL_EXPORTER_OTLP_ENDPOINT={url}",
        f"export OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20{key}",
    ]
