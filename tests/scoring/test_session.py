from evaluator.testing import answer, end, start

from ..support.sessions import session


def test_figures_and_metadata():
    view = session(
        start("g", ticket=7, metadata={"a": 1}),
        answer("x", input_tokens=3, output_tokens=4),
        answer("y", input_tokens="many"),
        end("Success"),
    )
    assert (view.tokens, view.duration_secs, view.outcome) == (7, 3, "success")
    assert view.metadata == {"ticket": 7, "a": 1}
    bare = session()
    assert (bare.tokens, bare.duration_secs, bare.final_answer, bare.outcome) == (None,) * 4
