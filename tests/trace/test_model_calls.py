from evaluator.testing import answer, ask, event

from ..support.sessions import session


def calls(*events):
    return [(it.model, it.duration_ms, it.error) for it in session(*events).model_calls]


def test_overlapping_requests_without_ids_are_answered_in_order():
    asked = ask("a", model="first"), ask("b", model="second")
    assert calls(*asked, answer("x"), answer("y")) == [
        ("first", 2000, None),
        ("second", 2000, None),
    ]


def test_a_request_that_ends_in_an_error_is_a_failed_call():
    failed = ask("a", model="m"), event("error", message="overloaded")
    assert calls(*failed, ask("a", model="n"), answer("x")) == [
        ("m", 1000, "overloaded"),
        ("n", 1000, None),
    ]


def test_a_response_before_its_request_keeps_the_model():
    assert calls(answer("x", request_id=1), ask("a", model="m", request_id=1)) == [
        ("m", None, None)
    ]


def test_input_tokens_include_cached_ones():
    usage = {"input_tokens": 5, "cache_read_input_tokens": 90, "output_tokens": 2}
    view = session(answer("x", input_tokens=5, usage=usage))
    assert (view.input_tokens, view.cache_read_tokens, view.tokens) == (95, 90, 97)
