import statistics
import sys
import time
from dataclasses import dataclass

from ..support.data import ndjson, realistic
from ..support.processes import run

# A small parent of its own, since a child's peak starts from that of whoever forked it.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Row:
    measure: str
    ours: str
    beside: str = ""
    ratio: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self):
        target = verdict = ""
        if self.at_least or self.at_most:
            target = f">= {self.at_least}" if self.at_least else f"<= {self.at_most}"
            met = (self.at_least or 0) <= round(self.ratio, 2) <= (self.at_most or float("inf"))
            verdict = "met" if met else "**missed**"
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        return f"| {self.measure} | {self.ours} | {self.beside} | {ratio} | {target} | {verdict} |"


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def medians(*measures, rounds=3):
    """Each measure's median. They take turns, so that drift in the machine hits all alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def timed(*actions, rounds=3):
    return medians(*(lambda action=action: seconds(action) for action in actions), rounds=rounds)


def span(secs):
    return f"{secs:.2f} s" if secs >= 0.9995 else f"{secs * 1000:.3g} ms"


def rate(count):
    return f"{count:,.0f}/s"


def peak_mib(*command, env=None):
    return int(run(sys.executable, "-c", PEAK, *command, env=env).stdout) / 1024


def write_sessions(path, count, events=20, **options):
    with path.open("wb") as file:
        for number in range(count):
            file.write(ndjson(realistic(f"session-{number}", events, number * 2, **options)))
    return path
