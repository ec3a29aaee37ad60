"""What a chat endpoint's answers mean, in each server's spelling."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..web.messages import Response
from .unscored import Unscored

_OVERFLOW = re.compile(
    rb"context[ _](?:length|size|window)|maximum (?:model|allowed) length|(?:prompt|input) is too l"
    rb"|`max_new_tokens` must be|`inputs` must have less than",
    re.I,
)
_OPTIONAL_FIELD = re.compile(rb"response_format|json_schema|max_tokens|temperature")


class Overflow(Exception):
    """The prompt and the reply do not fit in the model's context."""


def is_overflow(response: Response) -> bool:
    """The status says little: llama.cpp reports an overflow as 400 or as 500, and TGI as 422."""
    return response.status == 413 or bool(_OVERFLOW.search(response.body))


def reply_text(response: Response, sent: Mapping[str, Any]) -> str:
    """What the model said, in answer to a request with the fields `sent`."""
    try:
        document = json.loads(response.body)
        choice = document["choices"][0]
        finish_reason, content = choice.get("finish_reason"), choice["message"].get("content")
        if isinstance(content, list):
            content = "".join(block["text"] for block in content if block.get("type") == "text")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if is_overflow(response):
            raise Overflow from None
        raise Unscored("the judge's server did not answer with a chat completion") from None
    if finish_reason == "length":
        limit = "max_completion_tokens" if "max_completion_tokens" in sent else "max_tokens"
        # A reply that is cut off short of its own limit has filled the context.
        if _tokens_written(document.get("usage")) < sent.get(limit, math.inf):
            raise Overflow
        raise Unscored(f"the judge's reply was cut off by length; raise {limit}")
    if finish_reason == "content_filter" or not (content and isinstance(content, str)):
        raise Unscored("the judge's reply is empty or was withheld")
    return content


def tokens_read_by_ollama(response: Response) -> int | None:
    """The size of the prompt, if the server is Ollama."""
    with suppress(ValueError, RecursionError):
        match json.loads(response.body):
            case {"system_fingerprint": "fp_ollama", "usage": {"prompt_tokens": int(count)}}:
                return count
    return None


def advice(response: Response, sent: Mapping[str, Any]) -> str:
    """What to check. The server's own text is not shown, since it may quote the key or prompt."""
    if response.status in (401, 403):
        return "check api_key"
    if response.status == 404:
        return "check model, and that url ends in /v1"
    for word in _OPTIONAL_FIELD.findall(response.body):
        field = word.decode().replace("json_schema", "response_format")
        if field in sent:
            options = f'"{field}": None'
            if field == "max_tokens" and b"max_completion_tokens" in response.body:
                options += f', "max_completion_tokens": {sent[field]}'
            return f"it refuses {field}, so pass options={{{options}}}"
    return "its log should say why"


def _tokens_written(usage: Any) -> float:
    """Infinite if unknown. Some servers count the model's thinking only in the total."""
    match usage:
        case {"total_tokens": int(total), "prompt_tokens": int(prompt)} if total > prompt:
            return total - prompt
        case {"completion_tokens": int(written)} if written > 0:
            return written
    return math.inf
