from dataclasses import replace

import pytest

from ...support.spans import agent, chat, says, turn, user
from .reading import payloads, session, talk


def test_what_a_tool_asks_of_a_model_is_not_the_conversation():
    root, asked, ran, done = turn("s")
    inner = replace(chat(0, 0, ran, [user("Sum up.")], says("Sum.")), start=ran.start, end=ran.end)
    found = session(root, asked, ran, inner, done)
    assert (talk(found), found.tokens) == (["Count the stock.", "Done."], 330)
    assert payloads(found, "agent_start")[1]["parent_id"] == "clerk"


@pytest.mark.parametrize(("returns", "said"), [(False, ["Hi", "Yo"]), (True, ["Hi", "Bye"])])
def test_a_nested_agent_is_a_sub_agent_if_its_caller_speaks_again(returns, said):
    root = agent("clerk", 0, 9)
    inner = agent("expert", 3, 6, root)
    spans = [
        root,
        inner,
        chat(1, 2, root, [user("Hi")]),
        chat(4, 5, inner, [user("Hi")], says("Yo")),
    ]
    assert talk(session(*spans, *[chat(7, 8, root, None, says("Bye"))] * returns)) == said
