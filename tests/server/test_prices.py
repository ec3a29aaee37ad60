import json

import pytest

from evaluator.server.prices import read_prices
from evaluator.settings import SettingError
from evaluator.store.filters import Filter
from evaluator.store.reports.usage import usage

from ..support.data import put

ANTHROPIC = {
    "input_tokens": 5,
    "cache_read_input_tokens": 9000,
    "cache_creation_input_tokens": 995,
    "output_tokens": 20,
}
OPENAI = {
    "prompt_tokens": 10**6,
    "completion_tokens": 0,
    "prompt_tokens_details": {"cached_tokens": 900_000},
}


def prices(tmp_path, rates):
    (tmp_path / "prices.json").write_text(json.dumps({"m": rates}))
    return read_prices(str(tmp_path / "prices.json"))


@pytest.mark.parametrize(
    ("used", "rates", "dollars"),
    [
        (ANTHROPIC, {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}, 0.00674625),
        (OPENAI, {"input": 2, "output": 8, "cache_read": 0.2}, 0.38),
        (OPENAI, {"input": 2, "output": 8}, 2),
    ],
)
def test_cached_tokens_have_their_own_price(db, tmp_path, used, rates, dollars):
    put(db, [{"messages": [{"role": "assistant", "content": "x", "model": "m", "usage": used}]}])
    with db.read() as tx:
        found = usage(tx, Filter("default"), prices(tmp_path, rates))
    assert found.by("name", "model")["m"].cost == pytest.approx(dollars)


def test_a_misspelt_rate_is_refused(tmp_path):
    with pytest.raises(SettingError, match="'cached', which is not one of"):
        prices(tmp_path, {"input": 1, "output": 2, "cached": 0.1})
