"""What to tell someone who wants to connect an agent."""


def exporter_settings(url: str, key: str = "KEY") -> list[str]:
    """The two variables that point an OpenTelemetry exporter at this server."""
    return [
        f"export OTEL_EXPORTER_OTLP_ENDPOINT={url}",
        f"export OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20{key}",
    ]
