from evaluator.settings import Settings


def test_lower_is_better_is_a_comma_list():
    environ = {"EVALUATOR_LOWER_IS_BETTER": "toxicity, Cost in USD,"}
    assert Settings.read(environ=environ).lower_is_better == ("toxicity", "Cost in USD")
    assert Settings.read(environ={}).lower_is_better == ()
