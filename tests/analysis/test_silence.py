import random

from evaluator.times import DAY, HOUR

from ..alert_simulation import always, arrivals, office, overdue_at, silences


def test_a_round_the_clock_agent_is_missed_within_the_hour():
    false_alarms, minutes = silences(always, 60, 3)
    assert (false_alarms, minutes <= 45) == (0, True)


def test_nights_weekends_and_a_change_of_clocks_are_no_alarm():
    assert silences(office, 20, 7)[0] == 0


def test_an_office_that_stops_on_friday_is_missed_on_monday_morning():
    times = arrivals(office, 60, 21, random.Random(1))
    assert 9 * HOUR < overdue_at(times, times[-1]) - 21 * DAY <= 11 * HOUR


def test_a_rare_agent_or_a_new_one_is_not_steady():
    for per_hour, days in ((0.05, 28), (600, 0.9)):
        times = arrivals(always, per_hour, days, random.Random(1))
        assert overdue_at(times, times[-1]) is None
