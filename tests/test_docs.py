"""Each page's `python` and `sh` blocks run, in order, in a folder that looks like a clone.

A Python block that starts with a file's name is saved under it. `console` blocks need root or a
package index, and are covered by the delivery tests and by CI itself. A command that an `output`
block follows must come to print exactly that, whatever its exit status.
"""

import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from evaluator.settings import Settings

from .support.processes import ROOT, Process, environment, free_port
from .support.stubs import Stub, completion

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASE = "bdabc2e"  # 0.1.0
RELEASED_PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in ("api", "deployment", "input", "judge", "operating", "scoring", "sdk", "trust")
    ),
]
BLOCK = re.compile(
    r"^```(python|sh)\n(.*?)^```(?:\n\n```output\n(.*?)^```)?", re.MULTILINE | re.DOTALL
)
IN_BACKGROUND = (
    r"\1 {} \2 &" + "\nuntil curl -so /dev/null 127.0.0.1:{}/health; do kill -0 $!; sleep 0.1; done"
)


def as_shell(language, code, output):
    if output:  # A server in the background may still be scoring.
        same = f"diff <({code.strip()}) - <<'BLOCK'\n{output}BLOCK\n"
        return f"until {same}do ((++tries < 60)); sleep 0.5; done\n"
    if language == "sh":
        code = re.sub(
            r"(?m)^(waitress-serve) (.*)",
            IN_BACKGROUND.format("--listen=127.0.0.1:8080", 8080),
            code,
        )
        return re.sub(
            r"(?m)^(.* evaluator serve) (.*)", IN_BACKGROUND.format("--port=8400", 8400), code
        )
    name = re.match(r"# (\w+\.py)\n", code)
    return f"{f'cat > {name[1]}' if name else 'python3 -'} <<'BLOCK'\n{code}BLOCK\n"


def run_blocks(text, folder):
    """`folder` has its `examples` already, and gets today's package."""
    (folder / "evaluator").symlink_to(ROOT / "evaluator")
    script = "".join(as_shell(*block) for block in BLOCK.findall(text))
    assert script
    with Stub(completion('{"reason": "fine", "score": 1}')) as model:
        ports = {"8000": model.server_port, "8080": free_port(), "8400": free_port()}
        script = re.sub(r"\b(8000|8080|8400)\b", lambda it: str(ports[it[0]]), script)
        env = {"PATH": f"{Path(sys.executable).parent}:{environment()['PATH']}", "no_proxy": "*"}
        with Process(["bash", "-exc", script], env, folder) as shell:
            assert shell.wait(120) == 0 and "Traceback" not in shell.log, shell.log[-3000:]


@pytest.mark.parametrize(
    "page", [it for it in PAGES if BLOCK.search(it.read_text())], ids=lambda it: it.name
)
def test_the_code_runs(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run_blocks(page.read_text(), tmp_path)


@pytest.mark.delivery
@pytest.mark.parametrize("page", RELEASED_PAGES)
def test_the_code_of_the_released_manual_still_runs(page, tmp_path):
    archive = subprocess.check_output(["git", "archive", RELEASE, page, "examples"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=tmp_path, check=True)
    run_blocks((tmp_path / page).read_text(), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_every_setting_is_documented_and_ci_runs_the_readmes_command():
    manual = (ROOT / "docs" / "operating.md").read_text()
    assert all(f"`EVALUATOR_{it.name.upper()}`" in manual for it in fields(Settings))
    (command,) = re.findall(r"(?m)^.*bin/tox$", (ROOT / "README.md").read_text())
    assert command in (ROOT / ".ci" / "run").read_text()


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text())
    assert sorted(ROOT / it for it in listed) == sorted(set(PAGES) - {ROOT / "README.md"})
