"""The evaluator behind `evaluator:app`: the four built-in rules."""

from .scoring import RULES, Scorecard
from .service import Evaluator
from .web.auth import check_token
from .wire import EvaluatorConfig

# Each result stores this. Raise it when a rule would score the same session differently.
RULES_VERSION = "rules-2"


def create_app(token: str | None = None) -> Evaluator:
    app = Evaluator(check_token(token, "EVALUATOR_TOKEN"), version=RULES_VERSION)
    app.evaluator(Scorecard(**RULES))
    app.config(lambda: EvaluatorConfig(inactivity_timeout_secs=1800))
    return app
