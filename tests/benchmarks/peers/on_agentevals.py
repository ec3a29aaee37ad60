"""agentevals' trajectory match over a tau-bench file, limited to the tools that change state."""

import json
import sys
from pathlib import Path

from agentevals.trajectory.match import create_trajectory_match_evaluator

TOOLS = set(sys.argv[2:])
match = create_trajectory_match_evaluator(
    trajectory_match_mode="superset", tool_args_match_mode="superset"
)
for run in json.loads(Path(sys.argv[1]).read_bytes()):
    calls = [
        {"function": {"name": action["name"], "arguments": json.dumps(action["kwargs"])}}
        for action in run["info"]["task"]["actions"]
        if action["name"] in TOOLS
    ]
    reference = [{"role": "assistant", "content": "", "tool_calls": calls}]
    print(match(outputs=run["traj"], reference_outputs=reference)["score"])
