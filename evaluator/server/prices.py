"""The price file that EVALUATOR_PRICES names."""

import json
from pathlib import Path

from ..settings import SettingError
from ..store.reports.usage import Price
from ..trace.fields import amount

_FORM = '{"MODEL": {"input": 2.5, "output": 10}}, in US dollars for a million tokens'


def read_prices(path: str | None) -> dict[str, Price]:
    if path is None:
        return {}
    try:
        listed = json.loads(Path(path).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise SettingError(f"EVALUATOR_PRICES: {path}: {error}; expected {_FORM}") from None
    if not isinstance(listed, dict):
        raise SettingError(f"EVALUATOR_PRICES: {path}: expected {_FORM}")
    prices = {}
    for model, entry in listed.items():
        fields = {name.lower(): it for name, it in entry.items()} if isinstance(entry, dict) else {}
        for name in fields.keys() - set(Price._fields):
            raise SettingError(
                f"EVALUATOR_PRICES: {path}: {model!r} has {name!r}, which is not one of "
                f"{', '.join(Price._fields)}"
            )
        as_input = dict.fromkeys(("cache_read", "cache_write"), fields.get("input"))
        rates = [amount(as_input | fields, name) for name in Price._fields]
        if None in rates:
            raise SettingError(f"EVALUATOR_PRICES: {path}: {model!r} does not fit {_FORM}")
        prices[model] = Price._make(rates)
    return prices
