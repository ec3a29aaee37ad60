import random
import shutil

import pytest

from evaluator.server.pages.axes import dates, time_ticks
from evaluator.server.pages.charts import Line, Mark, chart
from evaluator.server.pages.markup import h
from evaluator.store.reports.buckets import WEEK, Buckets
from evaluator.times import EARLIEST, HOUR, LATEST, format_span, from_micros

from ...support.dashboard import parse, percent, text
from ...support.data import START
from ...support.processes import ROOT


@pytest.mark.parametrize(
    ("seconds", "labels"),
    [
        (0.9, "500 ms,1 s"),
        (50, "15 s,30 s,45 s,1 min"),
        (3000, "15 min,30 min,45 min,1 h"),
        (400_000, "2 days,4 days,6 days"),
    ],
)
def test_time_ticks_are_round(seconds, labels):
    assert [format_span(it * 1000) for it in time_ticks(0, seconds * 1000)[1:]] == labels.split(",")


def test_dates_are_few_short_and_far_apart():
    rng = random.Random(1)
    for _ in range(500):
        first = START + rng.randrange(10**13)
        buckets = Buckets.over(first, first + int(10 ** rng.uniform(6, 15)))
        places, labels = zip(*dates(buckets), strict=True)
        assert len(labels) <= 6 and max(map(len, labels)) <= 8
        assert len(places) == 1 or (places[1] - places[0]) * 6 >= buckets.count
        assert buckets.size < WEEK or from_micros(buckets.start).weekday() == 0


def test_dates_span_every_year():
    assert next(dates(Buckets.over(EARLIEST, LATEST)))[1].startswith("Jan")


def test_bars_stack_and_take_the_keyboard():
    lines = [
        Line("a", 0, {0: 1, 1: 2}, lambda at: f"/a{at}", lambda at: "3 calls"),
        Line("b", 1, {1: 2}),
    ]
    drawn = parse(chart("Cost", Buckets(0, HOUR, 2), lines, str, bars=True))
    boxes = [
        (it.get("class"), percent(it, "y"), percent(it, "height")) for it in drawn.iter("rect")
    ]
    assert boxes == [("c0", 75, 25), ("c0", 50, 50), ("c1", 0, 50)]
    links = drawn.findall("svg/a")
    assert [(it.get("href"), it.get("tabindex")) for it in links] == [("/a0", None), ("/a1", None)]
    assert text(links[1]) == "a: 2, 3 calls (1 h from 1970-01-01 01:00)"


def test_lines_join_their_points_and_are_dotted_across_a_gap():
    drawn = parse(chart("k", Buckets(0, HOUR, 4), [Line("a", 2, {0: 0, 1: 1, 3: 0.5})], str))
    steps = [
        (*(percent(it, name) for name in ("x1", "y1", "x2", "y2")), it.get("class"))
        for it in drawn.find("svg/g[@class='curve c2']")
    ]
    assert steps == [(12.5, 100, 37.5, 0, None), (37.5, 0, 87.5, 50, "gap")]


@pytest.mark.browser
def test_no_two_labels_overprint_in_a_browser():
    from playwright.sync_api import sync_playwright

    rng, charts = random.Random(2), []
    for _ in range(60):
        buckets = Buckets.over(START, START + int(10 ** rng.uniform(8, 14.5)))
        times = [START + rng.randrange(buckets.size * (buckets.count - 1)) for _ in range(4)]
        marks = [Mark(at, "2026.10.1"[: rng.randrange(1, 10)], "", "/", "") for at in times]
        charts.append(h.div(chart("k", buckets, [], str, marks=marks), class_="card"))
    overlaps = """all => all.flatMap(chart => {
        const boxes = [...chart.querySelectorAll('text')].map(it => it.getBoundingClientRect());
        return boxes.filter((a, n) => boxes.slice(0, n).some(b =>
            a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom));
    })"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(h.main(h.div(charts, class_="grid three")))
        page.add_style_tag(path=ROOT / "evaluator/server/pages/style.css")
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.locator(".date text:visible").count() > 100
            assert page.locator(".chart").evaluate_all(overlaps) == []
