"""Run the benchmarks and print one Markdown table. Ratios are measured within this one run."""

import importlib
import platform
import sys
import tempfile
from pathlib import Path

SUITES = (
    "service",
    "dispatch",
    "ingest",
    "otlp",
    "queries",
    "scoring",
    "search",
    "alerts",
    "comparison",
    "width",
)

print(f"Python {platform.python_version()}\n\n| Measure | Ours | Beside | Ratio | Target | |")
print("|---|---|---|---|---|---|")
for suite in sys.argv[1:] or SUITES:
    with tempfile.TemporaryDirectory() as folder:
        for row in importlib.import_module(f".{suite}", __package__).measure(Path(folder)):
            print(row, flush=True)
