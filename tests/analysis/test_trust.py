import json
import random
from decimal import Decimal
from pathlib import Path

import pytest

from evaluator import EvalResponse
from evaluator.analysis.agreement import agreement
from evaluator.analysis.comparison import Outcome, compare
from evaluator.analysis.distributions import fisher_lower, t_critical
from evaluator.analysis.label_files import read_labels

from ..simulation import alarm_rate


def run_of(values, prefix="s", key="k"):
    return {
        f"{prefix}{n}": Outcome({} if value is None else {key: value})
        for n, value in enumerate(values)
    }


def save(name, run):
    rows = [
        {"session_id": session_id, "scores": it.scores or None} for session_id, it in run.items()
    ]
    Path(name).write_text(json.dumps({"evaluations": rows}))
    return name


@pytest.mark.parametrize(
    "text",
    [
        "session_id,label\na,1\nb,0\nc,\n",
        "a,pass\nb,FAIL",
        "session_id,label\ra,1E+00\rb,0E-01\rTotal,1",
        'Labels, May\r\n\r\nNote;Label;Session ID\r\n"x;y";1,0;a\r\n;0,0;b\r\n;;\r\n',
        "id\tverdict\n a \tyes\nb\tno\na\ttrue",
        '{"id": "a", "label": true}\n\n{"ID": "b", "label": 0.0}\n{"id": "c", "label": null}',
        '[{"session_id": "a", "label": "1"}, {"session_id": "b", "label": false}]',
    ],
)
def test_labels_as_people_save_them(text):
    assert read_labels(text, "f") == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("session_id,label\na,0.7", "f:2: the label '0.7'"),
        ("session_id,label\na,1\na,0", "f:3: 'a' has the opposite"),
        ("session_id,label\n,1", "f:2: a label has no session id"),
        ('{"id": "a", "label": 1}\n{"id": ', "f:2: not valid JSON"),
        ("x,y,z\n1,2,3", "expected the columns"),
    ],
)
def test_unclear_labels_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read_labels(text, "f")


def test_agreement(cli):
    save("r.json", run_of([1, 0.9, 0.6, 0.2, 0.1, None]))
    Path("l.csv").write_text("s0,1\ns1,1\ns2,0\ns3,1\ns4,0\ns5,1\n", encoding="utf-8-sig")
    found = cli("agreement", "r.json", "l.csv", "--score", "k", "--json").json
    assert [found[it] for it in ("coverage", "accuracy", "kappa", "auc")] == pytest.approx(
        [5 / 6, 0.6, 1 / 6, 5 / 6]
    )
    assert [it["session_id"] for it in found["disagreements"]] == ["s2", "s3"]
    assert (
        "accuracy  0.800" in cli("agreement", "r.json", "l.csv", "--score=k", "--threshold=0.9").out
    )
    assert "there are: k" in cli("agreement", "r.json", "l.csv", "--score", "typo", status=2).err
    Path("l.csv").write_text("other,1")
    assert (
        "ids such as 'other'" in cli("agreement", "r.json", "l.csv", "--score", "k", status=1).err
    )


def test_labels_that_are_all_alike_define_no_kappa():
    found = agreement({"a": 1}, {"a": True}, 0.5)
    assert (found.accuracy, found.kappa, found.auc) == (1, None, None)


def test_the_release_gate(cli):
    rng = random.Random(12)
    base = [rng.random() for _ in range(50)]
    lower = [value - 0.03 + rng.gauss(0, 0.01) for value in base]
    save("base", run_of(base))
    assert "No regression" in cli("compare", "base", "base").out
    assert "regressed" in cli("compare", "base", save("lower", run_of(lower)), status=1).out
    assert "improved" in cli("compare", "base", "lower", "--lower-is-better", "k").out
    cli("compare", "lower", "base", "--lower-is-better", "k", status=1)
    (unpaired,) = cli("compare", "base", save("others", run_of(lower, "t")), "--json").json["keys"]
    assert (unpaired["paired"], unpaired["verdict"]) == (0, "no clear change")
    for thin in (run_of(base[:20] + [None] * 30), run_of(base, key="renamed")):
        save("thin", thin)
        assert "coverage collapsed" in cli("compare", "base", "thin", "--score=k", status=1).out
    for few in (base[:3], []):
        cli("compare", "base", save("few", run_of(few)), status=3)
    cli("compare", "base", "base", "--lower-is-better", "typo", status=2)
    Path("bad").write_text('{"evaluations": [{"session_id": "s", "scores": {"k": "x"}}]}')
    assert "bad: evaluations[0].scores['k']" in cli("compare", "base", "bad", status=2).err


def test_huge_scores_compare():
    (change,) = compare(run_of([1.7e308] * 20), run_of([-1.7e308, -1.6e308] * 10))
    assert change.verdict == "regressed"


@pytest.mark.parametrize(
    ("before", "after", "paired"),
    [(50, 50, True), (50, 50, False), (10, 200, False), (200, 10, False)],
)
def test_false_alarms_stay_under_five_percent(before, after, paired):
    assert alarm_rate(before, after, paired, drop=0, trials=400) <= 0.05


def test_a_real_regression_is_caught():
    assert alarm_rate(200, 200, True, drop=0.2, trials=100) > 0.9


@pytest.mark.oracle
def test_agreement_matches_scikit_learn():
    from sklearn import metrics

    rng = random.Random(13)
    for _ in range(100):
        labels = {n: n == 0 or (n > 1 and rng.random() < 0.4) for n in range(rng.randint(3, 80))}
        scores = {n: round(rng.random() + 0.3 * label, 1) for n, label in labels.items()}
        found, truth = agreement(scores, labels, 0.6), list(labels.values())
        assert found.kappa == pytest.approx(
            metrics.cohen_kappa_score(truth, [it >= 0.6 for it in scores.values()])
        )
        assert found.auc == pytest.approx(metrics.roc_auc_score(truth, list(scores.values())))


@pytest.mark.oracle
def test_intervals_match_scipy():
    from scipy import stats

    rng = random.Random(14)
    for _ in range(60):
        old, new = ([rng.gauss(5, spread) for _ in range(rng.randint(10, 90))] for spread in (1, 3))
        size = min(len(old), len(new))
        (paired,) = compare(run_of(old[:size]), run_of(new[:size]))
        assert paired.interval == pytest.approx(
            tuple(stats.ttest_rel(new[:size], old[:size]).confidence_interval())
        )
        (apart,) = compare(run_of(old), run_of(new, "t"))
        both = [
            stats.ttest_ind(new, old, equal_var=it).confidence_interval() for it in (True, False)
        ]
        assert apart.interval == pytest.approx(tuple(min(both)))
        hits = rng.randint(0, 30), rng.randint(0, 40)
        table = [[hits[0], 30 - hits[0]], [hits[1], 40 - hits[1]]]
        assert fisher_lower(hits[0], 30, hits[1], 40) == pytest.approx(
            stats.fisher_exact(table, "less").pvalue
        )
    for tail in (0.05, 0.00005):
        for degrees in (9, 17.3, 1000, 10**6):
            assert t_critical(tail, degrees) == pytest.approx(stats.t.isf(tail / 2, degrees))


@pytest.mark.oracle
def test_numpy_scalars_are_scores():
    import numpy

    given = {"a": numpy.float32(0.5), "b": numpy.bool_(True), "c": numpy.int64(3), "d": Decimal(2)}
    assert json.dumps(EvalResponse(given).scores) == '{"a": 0.5, "b": 1.0, "c": 3.0, "d": 2.0}'
    with pytest.raises(ValueError):
        EvalResponse({"a": numpy.str_("1")})
