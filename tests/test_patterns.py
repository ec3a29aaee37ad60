import json
import random

import pytest

from evaluator.settings import SettingError, Settings
from evaluator.trace.redaction import Redactor


def read(tmp_path, line):
    (path := tmp_path / "patterns").write_text(f"# Ours.\n\n{line}\n")
    return Settings.read(environ={"EVALUATOR_REDACT_FILE": str(path)}).redact_file


@pytest.mark.parametrize("pattern", [r"\b\d{3,9}\b", r"\d+", r"(?i)(?:no|nr)\. (?P<secret>\d+)"])
def test_a_linear_pattern_is_applied(tmp_path, pattern):
    redactor = Redactor(b"k", [], read(tmp_path, f"staff = {pattern}"))
    assert redactor.text("No. 1234!") == f"No. {redactor.placeholder('staff', '1234')}!"


@pytest.mark.parametrize(
    "pattern",
    [
        *[r"^ab$", r"\Aa\n?b\Z", r"\bab\b", r"\B-a", r'(?<!")a(?![b"])', r"(?<=a)b(?=$|-)"],
        *[r"(?:^|-)é😀", r'a["/\\]b', r"(?i)\bÉ\W", r"\b12\b", r"(?m)^b[^a]{1,3}$", r"\\n"],
    ],
)
def test_a_match_is_found_in_json_at_any_depth(tmp_path, pattern):
    patterns = read(tmp_path, f"name = {pattern}")
    redactor, rng, matches = Redactor(b"k", [], patterns), random.Random(0), 0
    for _ in range(3000):
        text = "".join(rng.choices([*'aabn-"/\\\n', "ab", "é😀", "12"], k=rng.randrange(1, 5)))
        if patterns[0][1].search(text):
            matches += 1
            for _ in range(rng.randrange(4)):
                text = json.dumps(["C:\\", text, "\\u"]).replace("/", "\\/")
            assert "[redacted:name:" in redactor.text(text), text
    assert matches


def test_a_text_with_no_match_is_not_taken_apart(tmp_path):
    redactor = Redactor(b"k", [], read(tmp_path, r"staff = \bEMP-\d{6}\b"))
    assert not redactor.suspects(json.dumps({"arguments": json.dumps(["EMP-12é\n", "C:\\x"])}))


@pytest.mark.parametrize(
    "pattern", ["(a+)+b", r"\w+@", "(a|aa){1,40}b", r"(a)\1", "a(?=.*b)", "a*", "(", "a{1,999999}b"]
)
def test_a_bad_pattern_is_refused_with_its_line(tmp_path, pattern):
    with pytest.raises(SettingError, match=r"EVALUATOR_REDACT_FILE: .*patterns:3: "):
        read(tmp_path, f"name = {pattern}")


@pytest.mark.parametrize(
    "name, text",
    [("", "secret"), ("", "none,cards"), ("_KEY", "short"), ("_KEY", ""), ("_FILE", "missing")],
)
def test_a_bad_setting_is_named(name, text):
    with pytest.raises(SettingError, match=f"EVALUATOR_REDACT{name} "):
        Settings.read(environ={f"EVALUATOR_REDACT{name}": text})
