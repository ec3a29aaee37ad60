"""`bundle`: the package as one file that Python runs."""

import shutil
import tempfile
import zipapp
from pathlib import Path

from . import command, terminal
from .command import Arguments, Failure, Parser

_PACKAGE = Path(__file__).parents[1]


def define(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="the zipapp to write")
    command.runs(parser, bundle, "bundle evaluator.pyz")


def bundle(arguments: Arguments) -> None:
    if not _PACKAGE.is_dir():
        raise Failure("this is a bundle already; copy it")
    try:
        with tempfile.TemporaryDirectory() as folder:
            caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(_PACKAGE, Path(folder, "evaluator"), ignore=caches)
            main, python = "evaluator.cli:run", "/usr/bin/env python3"
            zipapp.create_archive(folder, arguments.file, python, main, compressed=True)
    except OSError as error:
        raise Failure(f"{arguments.file}: {error.strerror}") from None
    terminal.say(f"Wrote {arguments.file}. Run it with: python3 {arguments.file} --help")
