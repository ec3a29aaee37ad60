import pytest

from evaluator.testing import answer, end, start

from ..support.sessions import result, session, use


def test_figures():
    view = session(
        start(),
        answer("x", input_tokens=3, output_tokens=4),
        answer("y", input_tokens="many"),
        end("Success"),
    )
    assert (view.tokens, view.duration_secs, view.outcome) == (7, 3, "success")


def test_metadata_is_the_custom_fields_of_the_start():
    assert session(start("g", ticket=7, metadata={"a": 1})).metadata == {"ticket": 7, "a": 1}


def test_what_was_not_recorded_is_none():
    bare = session()
    assert (bare.tokens, bare.duration_secs, bare.final_answer, bare.outcome) == (None,) * 4


@pytest.mark.parametrize(
    ("events", "final"),
    [
        ([end(summary="Sent.")], "Sent."),
        ([end("failed", summary="KeyError")], None),
        ([end("crashed", summary="KeyError")], None),
        ([answer("Rate limit", error="429"), end()], None),
    ],
)
def test_an_exception_is_never_the_final_answer(events, final):
    assert session(start(), events).final_answer == final


def test_a_result_with_no_call_shows_a_call_unless_it_was_logged_twice():
    twice = use("a", "1"), result("x", "a", "1"), result("x", None, "1")
    view = session(result("y", "early", "0"), twice, result("z", "late", "1"))
    assert [call.name for call in view.evident_calls] == ["early", "a", "late"]
