from evaluator.store.evaluations import list_evaluations

from ..support.listings import all_pages, random_selections


def test_a_listing_agrees_with_plain_python(scored_twice, either_plan):
    for wanted, rows in random_selections(scored_twice):
        with scored_twice.read() as tx:
            assert all_pages(tx, list_evaluations, wanted, 70) == rows
