"""Read a judge's verdict out of its reply. When in doubt there is no score."""

import json
import re
from typing import Any

from .scorecard import Score
from .unscored import Unscored

_LANDMARK = re.compile(r'^[ \t]*<think>|</think>|\{\s*"', re.MULTILINE)
_ANOTHER_SCORE = re.compile(r"""\bscore["'*]*\s*[:=]""", re.IGNORECASE)
_SPELLING = re.compile(r"\\[nt]|[\s\\]")
_MAX_OBJECTS = 500
_decode = json.JSONDecoder(strict=False).raw_decode


def read_verdict(reply: str, transcript: str = "") -> Score:
    """The last `{"reason", "score"}` outside the model's thinking that is not a quotation."""
    quotable = _SPELLING.sub("", transcript)
    own = []
    for found, start, end in _objects(reply):
        if _SPELLING.sub("", reply[start:end]) in quotable:
            reply = reply[:start] + " " * (end - start) + reply[end:]
        else:
            own.append((found, end))
    if not own:
        raise Unscored("the judge's reply has no verdict of its own")
    verdict, end = own[-1]
    rest = reply[end:]
    # If more follows, what was read may be a quotation inside or before a broken verdict.
    if _ANOTHER_SCORE.search(rest) or rest.count("}") > rest.count("{"):
        raise Unscored("the judge's final verdict is not valid JSON")
    if "score" not in verdict:
        raise Unscored("the judge's verdict has no score")
    score, reason = verdict["score"], verdict.get("reason")
    if type(score) not in (int, float):
        raise Unscored("the judge's score is not a number")
    if not 0 <= score <= 1:
        raise Unscored(f"the judge's score, {str(score)[:12]}, is not between 0 and 1")
    if reason is None and (rest.strip("` \r\n.") or any("reason" in other for other, _ in own)):
        raise Unscored("the judge's reply mentions a score, but not as its verdict")
    return Score(float(score), reason.strip() if isinstance(reason, str) else "")


def _objects(reply: str) -> list[tuple[dict[str, Any], int, int]]:
    """Outermost objects with a score or a reason. A think tag counts only outside of them."""
    objects: list[tuple[dict[str, Any], int, int]] = []
    position, thinking = 0, False
    for _ in range(_MAX_OBJECTS):
        landmark = _LANDMARK.search(reply, position)
        if landmark is None:
            if thinking:
                raise Unscored("the judge's reply ends while it is still thinking")
            return objects
        position = landmark.end()
        if landmark[0].endswith(">"):
            thinking, objects = landmark[0] != "</think>", []
            continue
        try:
            found, position = _decode(reply, landmark.start())
        except (ValueError, RecursionError):
            continue
        found = {key.lower(): value for key, value in found.items()}
        if "score" in found or "reason" in found:
            objects.append((found, landmark.start(), position))
    raise Unscored(f"the judge's reply holds over {_MAX_OBJECTS} JSON fragments")
