"""Score task success on airline runs of tau-bench (Sierra Research, MIT licence).

python3 -m evaluator score RUNS.json --app examples.tau_bench:app --json > results.json
python3 -m examples.tau_bench RUNS.json > labels.csv
python3 -m evaluator agreement results.json labels.csv --score task_success --threshold 1
"""

import csv
import sys
from typing import Any

from evaluator import Evaluator
from evaluator.ingest import read_sessions
from evaluator.scoring import Scorecard, Session, expected_calls

CHANGES_STATE = {
    "book_reservation",
    "cancel_reservation",
    "send_certificate",
    "update_reservation_baggages",
    "update_reservation_flights",
    "update_reservation_passengers",
}


def reference(session: Session) -> list[tuple[str, Any]] | None:
    task = session.metadata.get("info", {}).get("task")
    return [(action["name"], action["kwargs"]) for action in task["actions"]] if task else None


app = Evaluator()
app.evaluator(Scorecard(task_success=expected_calls(reference, only=CHANGES_STATE)))

if __name__ == "__main__":
    labels = csv.writer(sys.stdout)
    labels.writerow(["session_id", "label"])
    for request in read_sessions(*sys.argv[1:]):
        labels.writerow([request.session_id, Session(request).metadata["reward"]])
