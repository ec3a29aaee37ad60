import json

import pytest

from evaluator.trace.failure import error_of

REPORTS = [
    {"isError": True, "content": [{"type": "text", "text": "locked"}]},
    {"success": False, "why": "locked"},
    {"error": "locked"},
    {"error": {"code": 423, "message": "locked"}},
    {"error": "locked", "code": 423, "message": "try later"},
    {"status": "error", "error_message": "locked"},
    {"status": "error", "message": "locked"},
]


@pytest.mark.parametrize(
    "fields",
    [
        {"error": "locked"},
        {"error": True, "output": "locked"},
        {"is_error": True, "output": "locked"},
        {"isError": True, "output": "locked"},
        {"status": "error", "output": "locked"},
        {"status": "ERROR", "output": "locked"},
        {"output": "Error: locked"},
        {"output": " Tool error: locked"},
        {"output": "Traceback (most recent call last):\nOSError: locked"},
        {"output": "An error occurred while running the tool. Error: locked"},
        {"output": "An error occurred while invoking the function shop-drop: locked"},
        {"output": "Failed to invoke Tool `drop` with parameters {}. Error: locked"},
        {"output": "Tool 'drop' failed after 3 attempts with OSError: locked. Please try again."},
        *({"output": report} for report in REPORTS),
        *({"output": json.dumps(report), "is_error": False} for report in REPORTS),
    ],
    ids=str,
)
def test_a_failure_gives_its_cause(fields):
    assert "locked" in error_of("tool_result", fields)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"output": "No Error: fine"},
        {"output": "Error: is the line you asked for", "is_error": False},
        {"output": "Error: is the line you asked for", "status": "success"},
        {"output": {"id": 7, "error": "disk full", "host": "a"}},
        {"output": {"error": None, "code": 0}},
        {"output": {"success": True}},
        {"output": {"status": "error"}},
        {"output": {"status": "error", "job": 7}},
        {"output": '{"error": cut'},
        {"output": [{"error": "a row"}]},
    ],
    ids=str,
)
def test_data_is_no_failure(fields):
    assert error_of("tool_result", fields) is None


def test_only_a_tools_output_is_read_for_failure():
    assert error_of("hook_completed", {"output": "Error: quoted"}) is None
