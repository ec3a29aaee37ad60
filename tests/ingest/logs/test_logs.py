from ...support.reading import HELLO
from .reading import log


def test_rows_are_grouped_by_conversation_in_lines_or_in_a_list():
    rows = [{**message, "session_id": name} for message in HELLO for name in "ab"]
    for sessions, problems in (log(*rows), log(rows)):
        assert [(it.session_id, len(it.conversation)) for it in sessions] == [("a", 2), ("b", 2)]
        assert problems == []
