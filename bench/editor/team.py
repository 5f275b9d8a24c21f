"""The cost of drawing the live view of a large team."""

import json
from contextlib import closing
from statistics import median

from bench.figures import Figures

from .timed_editor import TimedEditor, scratch_project

AGENTS = 100
PARALLEL_AGENTS = 10
TARGET_MS = 30

_TIME_EACH_DRAW = """
local View = require('lca.team.view')
local draw = View.draw
_G.draws = {}
function View.draw(view)
  local began = os.clock()
  draw(view)
  table.insert(draws, (os.clock() - began) * 1000)
end
"""


def _team_file() -> str:
    agents = []
    for number in range(AGENTS):
        name = f"a{number}"
        depends_on = [f"a{number - PARALLEL_AGENTS}"] if number >= PARALLEL_AGENTS else []
        agents.append({"id": name, "name": name, "role": "worker", "systemPrompt": "Work.", "dependsOn": depends_on})
    execution = {"maxParallel": PARALLEL_AGENTS}
    return json.dumps({"name": "crew", "description": "A benchmark", "execution": execution, "agents": agents})


def draw_time() -> Figures:
    """Run the team, and return the median CPU time of one draw of its view."""
    with scratch_project() as rig:
        rig.write(".lca/teams/crew.yaml", _team_file())
        with closing(TimedEditor(rig)) as nvim:
            nvim.lua(_TIME_EACH_DRAW)
            nvim.type(":Lca team crew Go<CR>")
            nvim.wait_for_text(f"crew finished {AGENTS}/{AGENTS}")
            return {"draw_cpu_ms": round(median(nvim.lua("return draws")), 2), "target_ms": TARGET_MS}
