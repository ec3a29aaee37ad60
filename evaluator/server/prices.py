"""The price file that EVALUATOR_PRICES names."""

import json
from pathlib import Path

from ..settings import SettingError
from ..store.reports.usage import Price
from ..trace.payloads import amount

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
        sent, received = amount(fields, "input"), amount(fields, "output")
        if sent is None or received is None:
            raise SettingError(f"EVALUATOR_PRICES: {path}: {model!r} does not fit {_FORM}")
        prices[model] = Price(sent, received)
    return prices
