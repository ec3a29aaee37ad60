import pytest

from evaluator.scoring import RULES, Scorecard, tool_policy
from evaluator.testing import answer, ask, end, event, request, start, tool

from ..support.sessions import CHILD, session


def test_the_conversation_has_each_turn_once():
    history = [{"role": "system", "content": "Be kind"}, {"role": "user", "content": "yes"}]
    longer = [*history, {"role": "assistant", "content": "Sure?"}, history[1]]
    view = session(
        start(),
        event("model_request", messages=history),
        event("model_request", messages=history),
        answer("Sure?"),
        event("model_request", messages=longer),
        answer([{"type": "text", "text": "Done."}, {"type": "tool_use"}]),
        start(parent_id="agent", **CHILD),
        answer("aside", **CHILD),
    )
    assert [(it.role, it.text) for it in view.conversation] == [
        ("system", "Be kind"),
        ("user", "yes"),
        ("assistant", "Sure?"),
        ("user", "yes"),
        ("assistant", "Done."),
    ]
    assert (view.goal, view.final_answer, view.messages[-1].text) == ("yes", "Done.", "aside")


def test_a_message_added_after_a_failed_request_is_the_only_news():
    history = [{"role": "user", "content": "a"}, {"role": "user", "content": "b"}]
    view = session(ask("a"), answer("", error="500"), event("model_request", messages=history))
    assert [it.text for it in view.conversation] == ["a", "b"]


@pytest.mark.parametrize(
    "odd", [answer([{"type": "teleport", "to": "x"}]), event("span", unread=["teleport"])]
)
def test_scorers_that_could_be_wrong_give_no_score_on_what_was_not_understood(odd):
    card = Scorecard(**RULES, policy=tool_policy(forbidden="drop"))
    reply = card(request(start(), tool("look"), odd, end()))
    assert reply.scores == {"completion": 1}
    assert "not understood" in reply.summary and "teleport" in reply.summary


def test_a_request_that_starts_its_reply_keeps_the_users_message():
    def said(*texts):
        roles = ("user", "assistant") * len(texts)
        return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]

    view = session(ask("a"), answer("A"), event("model_request", messages=said("a", "A", "b", "{")))
    assert [it.text for it in view.conversation] == ["a", "A", "b"]
    resumed = session(ask("a"), answer("A"), event("model_request", messages=said("a", "A")))
    assert [it.text for it in resumed.conversation] == ["a", "A"]


ODD = {"type": "teleport"}


@pytest.mark.parametrize(
    "odd",
    [
        answer(ODD),
        answer("", tool_calls="drop()"),
        event("model_request", system=[ODD]),
        event("model_request", messages={"role": "oracle", "content": "x"}),
        event("model_request", messages=[{"role": "user", "content": "x", "tool_uses": [1]}]),
    ],
)
def test_an_unknown_part_is_found_among_plain_text(odd):
    (part,) = session(ask("a"), answer("b"), odd, ask("c"), answer("d")).unread
    assert part.endswith("(#3)")
