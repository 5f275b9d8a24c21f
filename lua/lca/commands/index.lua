-- :Lca index, and the progress of the host's indexing.
local notify = require("lca.ui.notify")

local M = {}

local REPORT_INTERVAL_MS = 1000

---@type table<string, string> What the indexer is doing, by project root.
M.activities = {}

---@type integer? The time of the last progress message. Set only while :Lca index runs.
local last_report

---Show a warning in the project's chat, which has space for all of it, and as a notification if that is hidden.
---@param root string
---@param warning string
local function warn(root, warning)
  local chat = require("lca.chat").in_project(root)[1]
  if chat then
    chat.view:notice("warning", warning)
  end
  if not (chat and chat.windows:is_visible()) then
    notify.warn(warning)
  end
end

---@param progress { root: string, activity: string, warnings: string[] }
function M.on_progress(progress)
  M.activities[progress.root] = progress.activity ~= "" and progress.activity or nil
  for _, chat in ipairs(require("lca.chat").in_project(progress.root)) do
    chat:show_status()
  end
  if last_report then
    if progress.activity ~= "" and vim.uv.now() - last_report >= REPORT_INTERVAL_MS then
      last_report = vim.uv.now()
      notify.info(progress.activity .. "…")
    end
    return
  end
  for _, warning in ipairs(progress.warnings) do
    warn(progress.root, warning)
  end
end

---@param argument string
function M.build(argument)
  local host = require("lca.rpc.host")
  local params = host.with_context({ rebuild = argument == "--rebuild" })
  last_report = vim.uv.now()
  host.call("build_index", params, function(result, failure)
    last_report = nil
    if failure then
      return notify.failure(failure)
    end
    local report = #result.warnings > 0 and notify.warn or notify.info
    report(table.concat(vim.list_extend(result.warnings, { result.summary }), " "))
  end)
end

return M
