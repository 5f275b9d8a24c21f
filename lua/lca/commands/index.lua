-- :Lca index, and what the host says of its indexing.
local notify = require("lca.ui.notify")

local M = {}

local REPORT_MS = 1000

---@type table<string, string> By root.
M.activities = {}

---@type integer? While :Lca index runs, when it last reported.
local reported

---A chat has room for all of it.
---@param root string
---@param warning string
local function warn(root, warning)
  local chat = require("lca.chat").in_project(root)[1]
  if chat then
    chat.view:notice("warning", warning)
  end
  if not (chat and chat.windows:is_in_view()) then
    notify.warn(warning)
  end
end

---@param news { root: string, activity: string, warnings: string[] }
function M.on_news(news)
  M.activities[news.root] = news.activity ~= "" and news.activity or nil
  for _, chat in ipairs(require("lca.chat").in_project(news.root)) do
    chat:show_status()
  end
  if reported then
    if news.activity ~= "" and vim.uv.now() - reported >= REPORT_MS then
      reported = vim.uv.now()
      notify.info(news.activity .. "…")
    end
    return
  end
  for _, warning in ipairs(news.warnings) do
    warn(news.root, warning)
  end
end

---@param argument string
function M.build(argument)
  local where = require("lca.setup.settings").with_context({ afresh = argument == "--rebuild" })
  reported = vim.uv.now()
  require("lca.rpc.host").call("index", where, function(built, failure)
    reported = nil
    if failure then
      return notify.failure(failure)
    end
    local tell = #built.warnings > 0 and notify.warn or notify.info
    tell(table.concat(vim.list_extend(built.warnings, { built.summary }), " "))
  end)
end

return M
