from pathlib import Path
from statistics import fmean

import pytest

from evaluator.times import SECOND, format_time

from ..support import labelled
from ..support.data import START
from ..support.labelled import DECIDED, FAILED, GOOD, PAIRS, SAMPLE, SCORES, STARS, VOTES
from ..support.runs import run_of, save


@pytest.fixture
def ask(cli, db, location):
    labelled.fill(db)

    def call(*more, key="q", label="ok", status=0):
        words = "agreement", "--db", location, "--score", key, "--label", label
        return cli(*words, *more, status=status)

    return call


def test_the_counts_are_those_made_by_hand(ask):
    found = ask("--json").json
    shared = [it for it in VOTES.values() if len(it) > 1]
    assert (found["sessions"], found["sampled"]) == (len(GOOD), len(SAMPLE))
    assert (found["labelled"], found["scored"]) == (len(DECIDED), len(PAIRS))
    assert found["coverage"] == len(PAIRS) / len(DECIDED)
    assert found["tied"] == len(VOTES) - len(DECIDED) > 0
    assert found["failed"] == len(DECIDED.keys() & FAILED) > 0
    assert list(found["confusion"].values()) == labelled.confusion(0.5)
    assert [it["session_id"] for it in found["disagreements"]] == labelled.disagreements(0.5)
    assert found["people"] == {
        "shared": len(shared),
        "unanimous": sum(all(it) or not any(it) for it in shared),
        "alpha": pytest.approx(labelled.alpha_by_pairs(shared)),
    }


def test_the_estimate_comes_from_all_sessions_and_the_random_labels(ask):
    found = ask("--json").json
    rate, low, high = found["estimate"].values()
    assert rate == pytest.approx(labelled.pass_rate())
    assert low < fmean(GOOD.values()) < high and not found["cautions"]
    assert f"pass rate {rate:.1%} (95% interval {low:.1%} to {high:.1%})" in ask().out


@pytest.mark.oracle
def test_the_figures_match_scikit_learn_and_scipy(ask):
    from scipy import stats
    from sklearn import metrics

    scores, truth = zip(*PAIRS.values(), strict=True)
    said, text = [it >= 0.6 for it in scores], ask("--threshold=0.6").out
    assert f"accuracy  {metrics.accuracy_score(truth, said):.3f}" in text
    assert f"kappa     {metrics.cohen_kappa_score(truth, said):.3f}" in text
    assert f"AUC       {metrics.roc_auc_score(truth, scores):.3f}" in text
    kappa, best = max(
        (metrics.cohen_kappa_score(truth, [it >= at for it in scores]), at) for at in set(scores)
    )
    assert (
        f"best      q >= {best}: " in text and f"kappa {kappa:.3f}\n          It is fitted" in text
    )
    rated = [(SCORES[name], fmean(it)) for name, it in STARS.items() if name in SCORES]
    assert f"Spearman  {stats.spearmanr(rated).statistic:.3f}" in ask(label="stars").out


def test_a_key_where_lower_is_better_is_turned_round(ask, monkeypatch):
    monkeypatch.setenv("EVALUATOR_LOWER_IS_BETTER", "cost")
    plain, turned = ask("--json").json, ask("--json", "--threshold=-0.5", key="cost").json
    for name in ("confusion", "auc", "estimate"):
        assert turned[name] == plain[name]
    assert turned["best_threshold"]["threshold"] == -plain["best_threshold"]["threshold"]


def test_numbers_need_a_pass_mark(ask):
    found = ask("--json", label="stars").json
    assert found["accuracy"] is found["estimate"] is None
    assert found["people"]["alpha"] == pytest.approx(labelled.alpha_by_pairs(STARS.values()))
    assert "give --pass-mark" in ask(label="stars").out


def test_a_pass_mark_makes_passes_of_numbers(ask, db):
    passes = {name: [it >= 3 for it in stars] for name, stars in STARS.items()}
    labelled.give(db, "three", passes, SAMPLE)
    marked, plain = ask("--json", "--pass-mark=3", label="stars"), ask("--json", label="three")
    for name in ("confusion", "people", "estimate"):
        assert marked.json[name] == plain.json[name]


def test_with_too_few_random_labels_it_says_how_many_more(ask):
    more = 30 - sum(name.endswith("1") for name in SAMPLE)
    found = ask("--json", "--meta", "task=1").json
    assert (found["sessions"], found["estimate"], found["labels_needed"]) == (24, None, more)
    assert f"needs {more} more random labels" in ask("--meta", "task=1").out


def test_a_draw_from_some_sessions_says_nothing_of_the_rest(ask, db):
    given = {name: [True] for name in GOOD if name.endswith("1")}
    labelled.give(db, "part", given, given, metadata={"task": ["1"]})
    assert ask("--json", label="part").json["sampled"] == 0
    assert ask("--json", "--meta", "task=1", label="part").json["sampled"] == len(given)


def test_a_filter_on_results_brings_a_caution(ask):
    assert "not the agent's rate" in ask("--status", "done").out


def test_an_imported_sample_stands_only_for_the_time_that_it_spans(ask, cli, location):
    Path("old.csv").write_text("".join(f"s{n},{GOOD[f's{n}']}\n" for n in range(60, 140, 2)))
    cli("labels", "--db", location, "--import=old.csv", "--name=old", "--random")
    assert ask("--json", label="old").json["covered"] == {
        "sessions": 79,
        "first_started_at": format_time(START + 60 * SECOND),
        "last_started_at": format_time(START + 138 * SECOND),
    }
    assert "caution   It leaves out 161 of the 240 selected" in ask(label="old").out


def test_what_cannot_be_answered_is_explained(ask, cli):
    assert "there are: ok, stars" in ask(label="typo", status=2).err
    assert "there are: cost, q" in ask(key="typo", status=2).err
    assert "takes no files" in ask("r.json", status=2).err
    assert "no session that the filters select" in ask("--agent-id=nobody", status=1).err
    assert "Its scorer failed on" in ask("--status=error").out
    assert "give two files" in cli("agreement", "--score=q", status=2).err
    assert "give --label" in cli("agreement", "a", "b", "--score=q", "--since=1h", status=2).err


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
