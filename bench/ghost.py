"""The Lua that ghost text adds to a keystroke, by real keys in a buffer of 50,000 lines. `scripts/bench ghost`."""

import json
import time
from contextlib import closing
from statistics import median

from bench.figures import Figures, medians, scratch_rig
from tests.support.editor import Editor
from tests.support.model_server import say
from tests.support.rig import until

SUGGESTION = "total = sum(value * weight for value, weight in zip(values, weights)) / max(len(values), 1)"
# Times each of its autocommands, and the request that its timer makes.
TIME_CALLBACKS = """
_G.spent = 0
local function timed(callback)
  return function(...)
    local began = vim.uv.hrtime()
    callback(...)
    _G.spent = _G.spent + vim.uv.hrtime() - began
  end
end
local create, wrap = vim.api.nvim_create_autocmd, vim.schedule_wrap
vim.api.nvim_create_autocmd = function(events, options)
  options.callback = options.callback and timed(options.callback)
  return create(events, options)
end
vim.schedule_wrap = function(callback)
  return wrap(timed(callback))
end
"""


def measure_keystrokes() -> Figures:
    with scratch_rig(autocomplete={"enabled": True}) as rig, closing(Editor(rig)) as nvim:

        def take_spent_ms() -> float:
            return float(nvim.lua("local spent = _G.spent; _G.spent = 0; return spent")) / 1e6

        def press(key: str) -> float:
            nvim.type(key)
            time.sleep(0.02)
            return take_spent_ms()

        def wait_for_suggestion() -> float:
            until(lambda: nvim.lua("return require('lca.ghost').visible()"), "a suggestion shows", 60)
            return take_spent_ms()

        rig.model.default = say(f"{SUGGESTION}\nprint(total)\nprint(values)")
        rig.write("big.py", "".join(f"value_{n} = compute({n}, weight=2)  # a remark\n" for n in range(50_000)))
        nvim.command("edit big.py | 25000")
        nvim.lua(TIME_CALLBACKS)
        nvim.type("o")
        wait_for_suggestion()
        matching_keys = [press(key) for key in SUGGESTION]
        assert len(rig.model.requests) == 1
        plain_keys = [press(key) for key in " # and so on" * 8]
        dismissing_keys = []
        requests = []
        for _ in range(15):
            requests.append(wait_for_suggestion())
            dismissing_keys.append(press("1"))
        all_keys = sorted(matching_keys + plain_keys + dismissing_keys)
        return {
            "plain_key_ms": median(plain_keys),
            "typing_along_ms": median(matching_keys),
            "dropping_a_suggestion_ms": median(dismissing_keys),
            "any_key_p95_ms": all_keys[len(all_keys) * 95 // 100],
            "request_after_a_pause_ms": median(requests),
        }


if __name__ == "__main__":
    print(json.dumps(medians([measure_keystrokes() for _ in range(3)])))
