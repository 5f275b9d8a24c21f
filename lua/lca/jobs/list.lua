-- A chat's background jobs, as the host last listed them, and their wording.
local notify = require("lca.ui.notify")

local M = {}

---@class lca.Job
---@field id integer
---@field command string
---@field state "running"|"exited"|"stopped"
---@field status? integer The exit status, once it has exited.
---@field ports integer[] Those that it listens on.

local MAX_SHOWN_PORTS = 2

---@param jobs lca.Job[]
---@param id integer
---@return lca.Job?
function M.find(jobs, id)
  return vim.iter(jobs):find(function(job)
    return job.id == id
  end)
end

---@param jobs lca.Job[]
---@return lca.Job[]
function M.running(jobs)
  return vim.tbl_filter(function(job)
    return job.state == "running"
  end, jobs)
end

---Say how a job stands, such as "running :8000".
---@param job lca.Job
---@return string
function M.describe(job)
  if job.state == "exited" then
    return "exited with status " .. job.status
  end
  return table.concat({ job.state, unpack(job.ports) }, " :")
end

---Count the running jobs and name their first ports, such as "2 jobs :8000". Empty if none runs.
---@param jobs lca.Job[]
---@return string
function M.summary(jobs)
  local running = M.running(jobs)
  if #running == 0 then
    return ""
  end
  local ports = {}
  for _, job in ipairs(running) do
    vim.list_extend(ports, job.ports)
  end
  local count = #running == 1 and "1 job" or #running .. " jobs"
  return table.concat({ count, unpack(vim.list_slice(ports, 1, MAX_SHOWN_PORTS)) }, " :")
end

---Take the host's new list, and tell the user of each job that has ended by itself.
---@param chat lca.Chat
---@param jobs lca.Job[]
function M.update(chat, jobs)
  for _, earlier in ipairs(M.running(chat.jobs)) do
    local job = M.find(jobs, earlier.id)
    if job and job.state == "exited" then
      notify.info(("Job %d %s. :Lca jobs %d shows its output."):format(job.id, M.describe(job), job.id))
    end
  end
  chat.jobs = jobs
end

---Forget the jobs of a conversation or a host that is gone.
---@param chat lca.Chat
---@return string? remark What to tell the user, if any was running.
function M.clear(chat)
  local count = #M.running(chat.jobs)
  chat.jobs = {}
  if count > 0 then
    return count == 1 and "The chat's job has ended." or ("The chat's %d jobs have ended."):format(count)
  end
end

return M
