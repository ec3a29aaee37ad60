"""The smallest useful evaluator. Serve it with `waitress-serve examples.minimal:app`."""

import os

from evaluator import EvalRequest, EvalResponse, Evaluator

app = Evaluator(token=os.environ.get("EVALUATOR_TOKEN"))


@app.evaluator
def evaluate(request: EvalRequest) -> EvalResponse:
    errors = [event.id for event in request.events if event.event_type == "error"]
    return EvalResponse(
        scores={"error_free": not errors},
        reasoning={"error_free": f"Error events: {errors or 'none'}"},
    )
