"""Replace what is sensitive in a text with placeholders, such as [redacted:jwt:3f9a1c0b7e2d]."""

import hmac
import json
import re
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from ..jsontext import read_escapes
from ..patterns import Named, loosened
from .sensitive import ESCAPED_ASCII, FAMILIES, HEADERS, Family, Rule, Sign

PLACEHOLDER = re.compile(r"(\[redacted:[a-z0-9_]{1,32}:[0-9a-f]{12}\])")

_STRING_OR_NUMBER = re.compile(r'"|-?\d[\d.eE+-]*').search
_JSON_START = re.compile(r'\s*[\[{"]').match
_NOT_AN_ESCAPE = re.compile(r"\\(?![/bfnrt]|u[0-9a-fA-F]{4})")
_read_string = json.JSONDecoder().raw_decode
_MAX_NESTING = 16  # JSON in strings that is deeper than this is searched as plain text.
_MAX_PASSES = 4


class Redactor:
    """`families` are keys of `FAMILIES`. Under one `key`, equal values get equal placeholders."""

    def __init__(self, key: bytes, families: Collection[str], patterns: Named = ()) -> None:
        chosen = [family for name, family in FAMILIES.items() if name in families]
        self._key = key
        self._families = chosen + [
            Family((Rule(name, pattern.pattern, flags=pattern.flags),), (Sign("", pattern.search),))
            for name, pattern in patterns
        ]
        self._headers = [HEADERS] if "secrets" in families else []
        self._signs = [sign for family in chosen for sign in family.signs]
        self._signs += [ESCAPED_ASCII] if chosen else []
        if patterns:
            loose = [loosened(pattern) for _, pattern in patterns]
            self._signs.append(Sign("", partial(_is_found_at_any_depth, loose)))

    def suspects(self, text: str) -> bool:
        """A quick look at a text, or at its JSON. If this is false, it has nothing to redact."""
        for character, search in self._signs:  # noqa: SIM110 (a generator is a third slower)
            if character in text and search(text):
                return True
        return False

    def text(self, text: str, nesting: int = 0) -> str:
        """Any text. If it is JSON, it stays JSON."""
        if not self.suspects(text):
            return text
        if nesting < _MAX_NESTING and _is_json(text):
            return self.json(text, nesting + 1)
        return self._apply(self._families, text)

    def json(self, source: str, nesting: int = 0) -> str:
        """Valid JSON, in which only the strings and whole numbers that hold a match are changed."""
        pieces: list[str] = []
        copied = at = 0
        while token := _STRING_OR_NUMBER(source, at):
            if token[0] == '"':
                value, at = _read_string(source, token.start())
            else:
                value, at = token[0] if token[0].isdigit() else "", token.end()
            if (redacted := self.text(value, nesting)) != value:
                is_ascii = source[token.start() : at].isascii()
                pieces += (
                    source[copied : token.start()],
                    json.dumps(redacted, ensure_ascii=is_ascii),
                )
                copied = at
        return self._apply(self._headers, "".join(pieces) + source[copied:])

    def placeholder(self, kind: str, value: str) -> str:
        if kind in ("card", "private_key"):  # Their spacing is no part of them.
            value = re.sub(r"\\+[nr]?|[\s-]", "", value)
        tag = hmac.digest(self._key, value.encode(errors="surrogatepass"), "sha256")
        return f"[redacted:{kind}:{tag[:6].hex()}]"

    def seal(self, digest: int) -> int:
        """A digest of raw content, in a form that cannot confirm a guess without the key."""
        tag = hmac.digest(self._key, b"\xff%d" % digest, "sha256")
        return int.from_bytes(tag[:8], "big", signed=True)

    def _apply(self, families: Sequence[Family], text: str) -> str:
        # A placeholder ends a word, which can make a match of what stands next to it.
        for _ in range(_MAX_PASSES):
            if not (rules := _likely_rules(families, text)):
                break
            before, pieces = text, PLACEHOLDER.split(text)
            for rule in rules:
                if any(map(rule.pattern.search, pieces[::2])):
                    pieces[::2] = self._replace_all(rule, pieces[::2])
                    pieces = PLACEHOLDER.split(text := "".join(pieces))
            if text == before:
                break
        return text

    def _replace_all(self, rule: Rule, texts: Iterable[str]) -> list[str]:
        return [rule.pattern.sub(partial(self._replace, rule), text) for text in texts]

    def _replace(self, rule: Rule, match: re.Match[str]) -> str:
        start, end = match.span(rule.pattern.groupindex.get("secret", 0))
        text = match.string
        if not (match.start() <= start < end <= match.end() and rule.check(text[start:end])):
            return match[0]
        placeholder = self.placeholder(rule.kind, text[start:end])
        return text[match.start() : start] + placeholder + text[end : match.end()]


def _is_found_at_any_depth(patterns: list[re.Pattern[str]], text: str) -> bool:
    """Escapes can hide a match, so they are decoded as often as JSON may be held in strings."""
    for _ in range(_MAX_NESTING + 2):
        for pattern in patterns:
            if pattern.search(text):
                return True
        if "\\" not in text:
            break
        text = read_escapes(_NOT_AN_ESCAPE.sub("", text.replace("\\\\", "\\u005c")))
    return False


def _likely_rules(families: Sequence[Family], text: str) -> list[Rule]:
    rules: list[Rule] = []
    for family in families:
        for character, search in family.signs:
            if character in text and search(text):
                rules += family.rules
                break
    return rules


def _is_json(text: str) -> bool:
    try:
        return bool(_JSON_START(text)) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False
