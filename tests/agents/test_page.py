"""The recipes in the manual are the files that the other tests run."""

import re

from ..support.processes import ROOT

PAGE = (ROOT / "docs" / "connecting.md").read_text()
BLOCKS = re.findall(r"^```(?:py|js)\n(?:#|//) (\S+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_each_block_is_its_file_without_the_docstring():
    assert len(BLOCKS) == len(re.findall(r"(?m)^```(?:py|js)$", PAGE)) > 0
    for path, code in BLOCKS:
        assert code == re.sub(r'(?s)\A""".*?"""\n\n', "", (ROOT / path).read_text()), path


def test_every_recipe_is_on_the_page():
    recipes = [path.name for path in (ROOT / "examples" / "agents").glob("with_*")]
    assert recipes and [name for name in recipes if name not in PAGE] == []
