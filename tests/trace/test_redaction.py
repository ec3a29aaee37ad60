import json
import random
import re
import time

import pytest

from evaluator.trace.redaction import PLACEHOLDER, Redactor

BODY = "a1B2c3D4e5" * 9
CARD = "4111" + "1111" * 3
PEM = "-----{} RSA PRIVATE" + " KEY-----"
ALL = Redactor(b"k", ["secrets", "cards", "emails"])
DEFAULT = Redactor(b"k", ["secrets"])
# The kind, what comes before, the secret, and what follows.
SECRETS = [
    ("aws_key", "", "AK" + "IA" + BODY[:16].upper(), ""),
    ("aws_secret", "aws_secret_access_key = ", BODY[:40], ""),
    ("aws_secret", "AWS_SECRET_ACCESS_KEY=", BODY[:40], ""),
    ("aws_secret", "'SecretAccessKey': '", BODY[:40], "'"),
    ("google_key", "", "AI" + "za" + BODY[:35], ""),
    ("anthropic_key", "", "sk-" + "ant-api03-" + BODY, ""),
    *[("api_key", "", start + BODY, "") for start in ("sk-", "sk-proj-", "xai-", "gsk_")],
    *[("github_token", "", start + BODY, "") for start in ("ghp_", "ghs_", "github_pat_")],
    ("gitlab_token", "", "glpat-" + BODY[:20], ""),
    *[("slack_token", "", start + "123-" + BODY, "") for start in ("xoxb-", "xapp-")],
    *[("stripe_key", "", start + BODY, "") for start in ("sk_live_", "rk_test_", "whsec_")],
    ("huggingface_token", "", "hf_" + BODY[:34], ""),
    ("npm_token", "", "npm_" + BODY[:36], ""),
    ("pypi_token", "", "pypi-" + "AgE" + BODY, ""),
    ("jwt", "", f"eyJ{BODY}.eyJ{BODY}.{BODY}", ""),
    ("private_key", "", f"{PEM.format('BEGIN')}\n{BODY}\nab==\n{PEM.format('END')}", ""),
    ("private_key", "", f"{PEM.format('BEGIN')}\n{BODY}\n{BODY}", ""),
    ("url_password", "postgres://app:", "p@ss#é", "@db:5432/x"),
    ("authorization", "Authorization: Basic ", "dTpw" + "dw==", ""),
    ("authorization", "HTTP_AUTHORIZATION=token ", "abc/123", ""),
    ("authorization", "X-Api-Key: ", BODY, ""),
    ("authorization", "Bearer ", BODY, ""),
]


@pytest.mark.parametrize("depth", range(4))
@pytest.mark.parametrize("kind, before, secret, after", SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_replaced_at_any_depth(kind, before, secret, after, depth):
    text = f"é\n{before}{secret}{after}\n."
    for _ in range(depth):
        text = json.dumps({"a": text}).replace("/", "\\/")
    redacted = DEFAULT.text(text)
    assert DEFAULT.text(redacted) == redacted
    for _ in range(depth):
        redacted = json.loads(redacted)["a"]
    assert redacted == f"é\n{before}{DEFAULT.placeholder(kind, secret)}{after}\n."


@pytest.mark.parametrize("escape", ["\\n", "\\\\t", "\\u00e9", "%20", "\x1b[32m"])
@pytest.mark.parametrize("secret", ["sk-" + BODY, CARD, "bob@example.com"])
def test_an_escape_in_plain_text_hides_nothing(escape, secret):
    assert ALL.text(f"cut {escape}{secret}") == f"cut {escape}{ALL.text(secret)}"
    assert PLACEHOLDER.fullmatch(ALL.text(secret))


def test_a_key_spelled_in_escapes_is_found():
    spelled = "".join(f"\\u{ord(it):04x}" for it in "sk-" + BODY)
    assert json.loads(DEFAULT.text(f'"{spelled}"')) == DEFAULT.text("sk-" + BODY)


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": "Bearer hunter"},
        {"http.request.header.authorization": ["Bearer hunter"]},
        [["authorization", "Basic hunter"]],
        [{"name": "Authorization", "value": "Bearer hunter"}],
    ],
)
def test_a_header_object_loses_only_its_credential(headers):
    text = json.dumps(headers)
    assert DEFAULT.text(text) == text.replace("hunter", ALL.placeholder("authorization", "hunter"))


def test_cards_count_as_numbers_and_keys_in_any_spacing():
    hidden = ALL.text(CARD)
    text = json.dumps({CARD: [int(CARD), " ".join(re.findall("....", CARD))]})
    assert json.loads(ALL.text(text)) == {hidden: [hidden, hidden]}
    assert DEFAULT.text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "task-" + BODY,
        "sk-learn-is-a-library-for-python",
        "sk-" + "x" * 40,
        "Authorization: Basic information is needed",
        '{"authorization": "approved"}',
        "Authorization: Bearer $TOKEN",
        "http://host:8080/a@b https://u:${PASSWORD}@host http://h:80?to=a@b",
        f"{CARD[:-1]}2 0.{CARD} 1700000000000004 logo@2x.png",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert ALL.text(text) == text


def test_a_placeholder_depends_on_the_key_and_the_value():
    other = Redactor(b"other", ["cards"])
    assert len({ALL.text(CARD), other.text(CARD), ALL.text("4242" * 4), CARD}) == 4


def test_random_mixtures_stay_json_and_are_redacted_once():
    redactor = Redactor(b"k", ["secrets", "cards", "emails"], (("id", re.compile(r"\d{5}")),))
    parts = ["".join(it[1:]) for it in SECRETS] + [CARD, "a@b.co", *'\\"\n :/@-n', "\ud800"]
    chance = random.Random(1)
    for _ in range(500):
        inner = json.dumps(["".join(chance.choices(parts, k=5)), 1234567])
        once = redactor.json(json.dumps({"arguments": inner}))
        assert once.isascii() and len(json.loads(json.loads(once)["arguments"])) == 2
        assert redactor.json(once) == once


@pytest.mark.parametrize(
    "unit",
    [
        *["sk-", "eyJ-", "eyJaaaaaaaaa.", "\\", " ", "a", "a.", "a@", "4", "4111 ", ":", "://a:"],
        *["authorization:", "Bearer ", "api-key=", PEM.format("BEGIN"), '"', "[", "%20", "AKIA-"],
        *["a@b.co ", "[redacted:a:0123456789ab]", "ghp_", "xoxb-"],
    ],
)
def test_time_grows_with_the_length(unit):
    def seconds(length):
        run = unit * (length // len(unit))
        text = " ".join(it + run for it in ("@ ://a:", "Authorization", PEM.format("BEGIN"), ""))
        times = []
        for _ in range(2):
            started = time.process_time()
            ALL.text(text)
            times.append(time.process_time() - started)
        return min(times)

    assert seconds(8000) < 24 * seconds(1000)
