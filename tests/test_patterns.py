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
