"""What secrets, card numbers and email addresses look like.

A rule says exactly what is replaced. Searching with all of them would be slow, so a text is first
searched for signs, each of which starts with one literal character, which `re` finds quickly.
Wherever a rule matches a string, a sign must be found in that string's JSON too.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


@dataclass
class Rule:
    """The match is replaced, or its group `secret` if there is one, provided that `check` holds."""

    kind: str
    source: str
    check: Callable[[str], object] = bool
    flags: int = re.ASCII

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Compiling every rule takes 20 ms, and most input shows no sign of any."""
        return re.compile(self.source, self.flags)


class Sign(NamedTuple):
    """`search` is tried only in text that holds `character`."""

    character: str
    search: Callable[[str], object]


class Family(NamedTuple):
    rules: tuple[Rule, ...]
    signs: tuple[Sign, ...]


def _sign(character: str, pattern: str) -> Sign:
    return Sign(character, re.compile(pattern, re.ASCII).search)


def _start(word: str) -> str:
    """The start of a run of the characters `word`. The letters of an escape are no part of one."""
    return (
        rf"(?:(?<![{word}])(?!(?<=\\)(?:[nrtbf]|u{_HEX}{{4}})|(?<=%){_HEX}{{2}}|(?<=\[)\d\d?m)"
        rf"|(?<=\\[nrtbf])|(?<=\\u{_HEX}{{4}})|(?<=%{_HEX}{{2}})|(?<=\[\dm)|(?<=[\[;]\d\dm))"
    )


def _key(kind: str, prefix: str, rest: str, check: Callable[[str], object] = bool) -> Rule:
    return Rule(kind, f"(?={prefix}){_start('A-Za-z0-9')}(?:{prefix}){rest}", check)


def _is_random(text: str) -> bool:
    """Unlike words joined by dashes, or a row of x's in a manual."""
    runs = re.findall("[A-Za-z0-9]{16,}", text)
    return any(not run.isalpha() or not (run.islower() or run.isupper()) for run in runs)


def _is_card(text: str) -> bool:
    digits = re.sub("[ -]", "", text)
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return bool(_ISSUED(digits)) and (doubled + sum(map(int, digits[::-2]))) % 10 == 0


_HEX = "[0-9A-Fa-f]"
_ISSUED = re.compile(
    r"(?:4\d|6[0245]|35)\d{14}(?:\d{3})?|(?:5[1-5]|2[2-7])\d{14}"
    r"|3[47]\d{13}|3[0689]\d{12}"
).fullmatch
_TOKEN = r"(?P<secret>[\w.~+/=-](?:[\w.~+/=:|-]+|\\+/){0,200})"
_BETWEEN = r"""(?:\\*["']|\s*[:=])[\\"':=,\s\[]*(?:(?:values?|b)[\\"':=\s\[]+)?"""
_PEM = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"

# These also hold across the strings of a JSON text, as when a header's name is a key.
_HEADER_RULES = (
    Rule(
        "authorization",
        rf"(?:[Aa]uthorization|AUTHORIZATION){_BETWEEN}(?i:bearer|basic|token|api-?key|bot) +"
        rf"(?![A-Z]?[a-z]+[ .,](?!\w*[0-9_])){_TOKEN}",
    ),
    Rule(
        "authorization",
        rf"(?:[Aa]uthorization|AUTHORIZATION|(?i:api-key)){_BETWEEN}(?=[\w+/=.-]{{24}}){_TOKEN}",
        lambda token: _is_random(token.replace("-", "")) and not token.replace("-", "").isalpha(),
    ),
    Rule(
        "aws_secret",
        rf"(?:secret_access_key|SECRET_ACCESS_KEY|[Ss]ecretAccessKey){_BETWEEN}"
        r"(?P<secret>[A-Za-z0-9+/]{40})(?![A-Za-z0-9+/])",
    ),
)
_SECRETS = Family(
    (
        Rule(
            "private_key",
            rf'-----BEGIN {_PEM}(?:[^"-]*(?:-(?!----)[^"-]*){{0,20}}-----END {_PEM}'
            r"|(?:(?:\s|\\+[nr]){1,40}[A-Za-z0-9+/=]{16,}){1,1000})",
            _is_random,
        ),
        Rule(
            "url_password",
            r""":\\*/\\*/[^\s/:"\\\[]*:(?!\d+[?#,;&')|]|[$<{*%][^@\s/]{0,64}[}>*s]@|\$[A-Z_]+@)"""
            r"""(?P<secret>[^\s/"\\]+)@(?=[\w\[])""",
        ),
        Rule(
            "jwt",
            "(?=eyJ)" + _start(r"\w-") + r"eyJ[\w-]{8,}\.(?:eyJ[\w-]{4,}\.[\w-]*"
            r"|[\w-]*(?:\.[\w-]{8,}){3})",
        ),
        _key("aws_key", "AKIA|ASIA", "[A-Z0-9]{16}(?![A-Za-z0-9])"),
        _key("google_key", "AIza", r"[\w-]{35}(?![\w-])"),
        _key("anthropic_key", "sk-ant-", r"[\w-]{20,}", _is_random),
        _key("api_key", "sk-|xai-", r"[\w-]{20,}", _is_random),
        _key("api_key", "gsk_", "[A-Za-z0-9]{40,}", _is_random),
        _key("github_token", "gh[pousr]_|github_pat_", r"[A-Za-z0-9]{20}\w{10,}", _is_random),
        _key("gitlab_token", "glpat-", r"[\w-]{20,}"),
        _key("slack_token", "xox[abeprs]-|xapp-", r"\d[A-Za-z0-9-]{20,}"),
        _key("stripe_key", "[sr]k_live_|[sr]k_test_|whsec_", "[A-Za-z0-9]{20,}", _is_random),
        _key("huggingface_token", "hf_", "[A-Za-z0-9]{34,}", _is_random),
        _key("npm_token", "npm_", "[A-Za-z0-9]{36,}", _is_random),
        _key("pypi_token", "pypi-AgE", r"[\w-]{50,}"),
        Rule("authorization", rf"Bearer (?=[\w.~+/=-]{{20}}){_TOKEN}", _is_random),
        *_HEADER_RULES,
    ),
    (
        _sign(
            "_",
            r"_(?<=[pousrtecfmkS]_)(?:[A-Za-z0-9]{20}(?:(?<=gh._.{20})|(?<=(?:hf|sk)_.{20})"
            r"|(?<=(?:pat|ive|est|sec|npm)_.{20}))|access_key|KEY)",
        ),
        _sign(
            "-",
            r"-(?<=[kiItp-]-)(?:(?<=sk-)[\w-]{20}|(?<=xai-)|(?<=glpat-)|(?<=xapp-)"
            r"|(?<=pypi-)|BEGIN |[Kk][Ee][Yy])",
        ),
        _sign("A", "A(?:KIA|SIA|Iza|UTHORIZATION|ccessKey)"),
        _sign("B", "Bearer "),
        _sign("J", "J(?<=eyJ)"),
        _sign("x", "xox.-"),
        _sign("z", "zation(?<=uthorization)"),
        _sign("@", r"/(?<=[/\\]/)[^\s/:]*:[^\s/]*@"),
    ),
)
_CARDS = Family(
    (
        Rule(
            "card",
            "(?=[2-6])" + _start("A-Za-z0-9") + r"(?<!\d\.)(?<![0-9a-f]{4}-)"
            r"(?:\d{14,19}|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))"
            r"(?![A-Za-z0-9]|\.\d|-[0-9a-f]{4})",
            _is_card,
        ),
    ),
    (_sign("", r"[2-6]\d\d\d[ -]?\d{4}[ -]?\d\d[ -]?\d"),),
)
_EMAILS = Family(
    (
        Rule(
            "email",
            _start(r"\w.+-") + r"[\w.+-]{1,64}@(?:[^\W_][\w-]{0,62}\.){1,8}"
            r"(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{2,24}",
            flags=re.UNICODE,
        ),
    ),
    (_sign("@", "@"),),
)
HEADERS = Family(_HEADER_RULES, _SECRETS.signs)
FAMILIES = {"secrets": _SECRETS, "cards": _CARDS, "emails": _EMAILS}
# JSON may spell any character as an escape, which would hide a sign.
ESCAPED_ASCII = _sign("\\", r"\\u00[2-7]")
