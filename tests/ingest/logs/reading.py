import json

from evaluator.scoring import Session

from ...support.reading import read


def log(*lines):
    requests, problems = read("\n".join(map(json.dumps, lines)))
    return [Session(request) for request in requests], problems
