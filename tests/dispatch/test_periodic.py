from evaluator.dispatch.periodic import Periodic, Task

from ..support.processes import wait_for


def test_a_task_that_raises_is_logged_and_runs_again(caplog):
    runs = []

    def flaky():
        runs.append(1)
        if len(runs) == 1:
            raise ValueError("not now")

    with Periodic([Task("tidying", 0.01, flaky)]):
        wait_for(lambda: len(runs) > 2)
    assert "tidying failed: not now" in caplog.text


def test_a_task_runs_at_the_start_and_at_the_finish():
    runs = []
    tasks = [Task("good", 3600, lambda: runs.append(1)), Task("bad", 3600, lambda: 1 / 0)]
    with Periodic(tasks) as periodic:
        wait_for(lambda: runs)
        assert periodic.finish() == ["bad"]
    assert len(runs) == 2
