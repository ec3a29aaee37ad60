import json

from evaluator.wire import EvalRequest

from ..support.data import as_request, ended
from ..support.reading import one, read


def test_an_export_keeps_its_header_ids_and_repeats():
    export = as_request(ended("s"))
    repeat = {"ts": export["started_at"], "event_type": "tool_use", "payload": {}}
    export |= {"agent_id": "named", "events": [{"id": 7, **repeat}, {"id": 9, **repeat}]}
    assert read(json.dumps(export) * 2)[0] == [EvalRequest.from_dict(export)]
    assert one({**export, "events": []}).request.to_dict() == {**export, "events": []}
