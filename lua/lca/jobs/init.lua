-- :Lca jobs, :Lca jobs N, :Lca jobs stop [N] and :Lca jobs open [N [PORT]].
local list = require("lca.jobs.list")
local notify = require("lca.ui.notify")
local picker = require("lca.picker")

local M = {}

---@alias lca.JobAction fun(chat: lca.Chat, job: lca.Job, port: integer?)

local PREVIEW_LINES = 20
local USAGE = "Use :Lca jobs [N], :Lca jobs stop [N], or :Lca jobs open [N [PORT]]."

---@type lca.JobAction
local function read(chat, job)
  require("lca.jobs.output").open(chat, job)
end

---@type lca.JobAction
local function stop(chat, job)
  chat:call("stop_job", { id = job.id }, function(report, failure)
    if failure then
      return notify.failure(failure)
    end
    notify.info(report)
  end)
end

---@type lca.JobAction
local function open_port(chat, job, port)
  chat:call("open_job_port", { id = job.id, port = port }, function(url, failure)
    if failure then
      return notify.failure(failure)
    end
    local _, problem = vim.ui.open(url)
    if problem then
      notify.warn(("Job %d is at %s No browser opened: %s"):format(job.id, url, problem))
    else
      notify.info(("Job %d is at %s"):format(job.id, url))
    end
  end)
end

---@type lca.JobAction
local function open(chat, job, port)
  if port or #job.ports < 2 then
    return open_port(chat, job, port)
  end
  picker.pick({
    title = ("Ports of job %d"):format(job.id),
    items = vim.tbl_map(function(each)
      return { text = tostring(each), value = each }
    end, job.ports),
    on_choice = function(item)
      open_port(chat, job, item.value)
    end,
  })
end

---@type table<string, lca.JobAction>
local ACTIONS = { stop = stop, open = open }

---Do an action on the job as it is now, since a picker's list may be old.
---@param chat lca.Chat
---@param action lca.JobAction
---@param id integer
---@param port integer?
local function act(chat, action, id, port)
  local job = list.find(chat.jobs, id)
  if not job then
    return notify.failure({ message = ("There is no job %d."):format(id), hint = ":Lca jobs lists them." })
  end
  action(chat, job, port)
end

---@param chat lca.Chat
---@param title string
---@param jobs lca.Job[]
---@param action lca.JobAction What Enter does.
local function pick(chat, title, jobs, action)
  ---@param chosen lca.JobAction
  local function on_item(chosen)
    return function(item)
      act(chat, chosen, item.value)
    end
  end
  picker.pick({
    title = title,
    items = vim.tbl_map(function(job)
      return { text = job.id .. "  " .. job.command, detail = list.describe(job), value = job.id }
    end, jobs),
    preview = function(item, show)
      chat:call("job_output", { id = item.value, position = 0, max_lines = PREVIEW_LINES }, function(output, failure)
        show(require("lca.chat.cards").output_lines(failure and failure.message or output.text))
      end)
    end,
    on_choice = on_item(action),
    actions = {
      { key = "<C-o>", label = "open in browser", run = on_item(open) },
      { key = "<C-x>", label = "stop", run = on_item(stop) },
    },
  })
end

---Do an action on the only running job, or let the user choose among several.
---@param chat lca.Chat
---@param name string
local function act_on_running(chat, name)
  local running = list.running(chat.jobs)
  if #running == 0 then
    notify.info("No job is running in this chat.")
  elseif #running == 1 then
    ACTIONS[name](chat, running[1])
  else
    pick(chat, "The job to " .. name, running, ACTIONS[name])
  end
end

---@param argument string
function M.run(argument)
  local words = vim.split(argument, "%s+", { trimempty = true })
  local name = ACTIONS[words[1]] and table.remove(words, 1) or nil
  local are_numbers = vim.iter(words):all(function(word)
    return word:find("^[1-9]%d?%d?%d?%d?$") ~= nil
  end)
  if not are_numbers or #words > (name == "open" and 2 or 1) then
    return notify.failure({ message = USAGE })
  end
  local chat = require("lca.chat").existing()
  if not chat or #chat.jobs == 0 then
    notify.info("No job has run in this chat.")
  elseif words[1] then
    act(chat, ACTIONS[name] or read, tonumber(words[1], 10), words[2] and tonumber(words[2], 10))
  elseif name then
    act_on_running(chat, name)
  else
    local ended = vim.iter(chat.jobs):rev():filter(function(job)
      return job.state ~= "running"
    end)
    pick(chat, "Jobs", vim.list_extend(list.running(chat.jobs), ended:totable()), read)
  end
end

---List what can follow.
---@param words string[] The complete words after `:Lca jobs`.
---@return string[]
function M.complete(words)
  local chat = require("lca.chat").existing()
  local jobs = chat and chat.jobs or {}
  local function ids(of)
    return vim.tbl_map(function(job)
      return tostring(job.id)
    end, of)
  end
  if #words == 0 then
    return vim.list_extend({ "open", "stop" }, ids(jobs))
  elseif #words == 1 and ACTIONS[words[1]] then
    return ids(list.running(jobs))
  end
  local job = #words == 2 and words[1] == "open" and list.find(jobs, tonumber(words[2]) or 0)
  return job and vim.tbl_map(tostring, job.ports) or {}
end

return M
