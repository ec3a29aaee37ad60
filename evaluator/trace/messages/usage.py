"""Token counts out of any provider's usage object."""

from typing import Any

from ..fields import is_amount

# The spellings are in lower case and without underscores. A dot steps into an object.
_TABLE = {
    "input_tokens": "prompttokens inputtokens prompttokencount requesttokens inputtokens.total "
    "input",
    "output_tokens": "outputtokens completiontokens candidatestokencount responsetokencount "
    "responsetokens outputtokens.total output",
    "cache_read_tokens": "cachereadtokens cachereadinputtokens cachedinputtokens "
    "cachedcontenttokencount prompttokensdetails.cachedtokens inputtokensdetails.cachedtokens "
    "promptcachehittokens inputtokendetails.cacheread inputtokendetails.cachereadtokens "
    "inputtokens.cacheread inputcacheread",
    "cache_write_tokens": "cachewritetokens cachecreationinputtokens cachewriteinputtokens "
    "prompttokensdetails.cachewritetokens inputtokensdetails.cachewritetokens "
    "inputtokendetails.cachecreation inputtokendetails.cachewritetokens inputtokens.cachewrite "
    "inputcachecreation",
}
_SPELLINGS = {name: spellings.split() for name, spellings in _TABLE.items()}
# Anthropic and Bedrock count the cache apart from the input, and Gemini does so with thinking and
# with what its own tools read. Langfuse takes every detail out of its count.
_COUNTED_APART = {
    "inputtokens": ("cachereadinputtokens", "cachecreationinputtokens", "cachewriteinputtokens"),
    "prompttokencount": ("tooluseprompttokencount",),
    "candidatestokencount": ("thoughtstokencount",),
    "input": ("inputcacheread", "inputcachecreation", "inputaudio"),
    "output": ("outputreasoning", "outputaudio"),
}


def usage_of(value: Any) -> dict[str, int]:
    """The counts that are known, where `input_tokens` includes those of the cache."""
    if not isinstance(value, dict):
        return {}
    counts = {}
    for key, item in value.items():
        for inner, count in item.items() if isinstance(item, dict) else [("", item)]:
            if is_amount(count):
                path = f"{key}.{inner}" if inner else str(key)
                counts[path.replace("_", "").lower()] = int(count)
    if "thoughtstokencount" in counts:  # A reply that is all thinking has no other count.
        counts.setdefault("candidatestokencount", 0)
    usage = {}
    for name, spellings in _SPELLINGS.items():
        if found := next((it for it in spellings if it in counts), None):
            usage[name] = sum(counts.get(it, 0) for it in (found, *_COUNTED_APART.get(found, ())))
    return usage
