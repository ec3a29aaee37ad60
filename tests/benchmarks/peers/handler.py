"""The work that every evaluator in the service benchmark does."""

TOKEN = "benchmark"


def scores(request):
    results = [event for event in request.events if event.event_type == "tool_result"]
    failed = sum(1 for event in results if event.payload.get("error"))
    return {"tool_reliability": 1 - failed / max(len(results), 1)}
