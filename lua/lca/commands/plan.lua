-- :Lca plan: the chat's plan, in a buffer whose :write sends it to the host. /plan's is YAML, and Plan mode's is prose.
local notify = require("lca.ui.notify")

local M = {}

---@class lca.PlanBuffer
---@field buf integer
---@field chat lca.Chat
---@field chat_id integer The chat's id when the plan was read.
---@field stored string
---@field filetype? string
---@field pending_writes integer The number of writes that the host has not answered yet.
---@field exiting? boolean The command that is running would exit Neovim.
---@field exit_postponed? boolean Neovim is to exit once the host accepts the plan.

local NAMESPACE = vim.api.nvim_create_namespace("lca.plan")

---@type table<integer, lca.PlanBuffer> By chat id.
local plans = {}

---@param buf integer
---@return string
local function buffer_text(buf)
  return table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, false), "\n") .. "\n"
end

---@param plan lca.PlanBuffer
local function load_stored(plan)
  local options = vim.bo[plan.buf]
  local levels = options.undolevels
  options.undolevels = -1
  vim.api.nvim_buf_set_lines(plan.buf, 0, -1, false, vim.split(plan.stored:gsub("\n$", ""), "\n", { plain = true }))
  options.undolevels = levels
  options.modified = false
  vim.diagnostic.reset(NAMESPACE, plan.buf)
end

---@param plan lca.PlanBuffer
---@param enter boolean
---@return integer win
local function show(plan, enter)
  local win = vim.fn.bufwinid(plan.buf)
  if win == -1 then
    win = require("lca.ui.panel").open(plan.buf, { split = "above", win = -1, height = math.floor(vim.o.lines / 2) })
    vim.wo[win][0].winbar = require("lca.ui.winbar").format({
      { " Plan", "LcaTitle" },
      { " :w", "LcaKey" },
      { " stores it · ", "LcaDim" },
      { "/approve", "LcaKey" },
      { " in the chat runs it", "LcaDim" },
      { "<" },
    })
  end
  if enter then
    vim.cmd.stopinsert()
    vim.api.nvim_set_current_win(win)
  end
  return win
end

---Bring the buffer back, with the error on the faulty line.
---@param plan lca.PlanBuffer
---@param failure lca.Failure
local function on_rejected(plan, failure)
  local buf = plan.buf
  local is_typing = vim.api.nvim_get_mode().mode ~= "n"
  local line = math.max(math.min(failure.line or 1, vim.api.nvim_buf_line_count(buf)), 1)
  vim.bo[buf].modified = true
  plan.exit_postponed = nil
  local win = show(plan, not is_typing)
  if failure.line and not (is_typing and win == vim.api.nvim_get_current_win()) then
    vim.api.nvim_win_set_cursor(win, { line, 0 })
  end
  local diagnostic = { lnum = line - 1, col = 0, message = failure.message, source = "lca" }
  vim.diagnostic.set(NAMESPACE, buf, { diagnostic }, { virtual_lines = true, virtual_text = false })
  notify.failure(failure)
end

---@param plan lca.PlanBuffer
local function on_accepted(plan)
  local buf = plan.buf
  vim.bo[buf].modified = buffer_text(buf) ~= plan.stored
  vim.diagnostic.reset(NAMESPACE, buf)
  if not vim.bo[buf].modified and #vim.fn.win_findbuf(buf) == 0 then
    vim.api.nvim_buf_delete(buf, {})
  end
  if plan.exit_postponed then
    plan.exit_postponed = nil
    vim.cmd("confirm qall")
  end
  notify.info("The plan is stored.")
end

---@param plan lca.PlanBuffer
local function write(plan)
  local buf = plan.buf
  local chat = plan.chat
  local text = buffer_text(plan.buf)
  if chat.id ~= plan.chat_id or not vim.api.nvim_tabpage_is_valid(chat.tab) then
    return notify.failure({ message = "This plan's chat has ended.", hint = ":write FILE keeps the text." })
  end
  plan.pending_writes = plan.pending_writes + 1
  plan.exit_postponed = plan.exiting
  -- :wq closes the window only if the write leaves the buffer unmodified. It is marked modified again after the command.
  vim.bo[buf].bufhidden = "hide"
  vim.bo[buf].modified = plan.exiting == true
  vim.schedule(function()
    if plan.pending_writes > 0 and vim.api.nvim_buf_is_loaded(buf) then
      vim.bo[buf].modified = true
    end
  end)
  chat:call("edit_plan", { text = text }, function(_, failure)
    plan.pending_writes = plan.pending_writes - 1
    if not failure then
      plan.stored = text
    end
    require("lca.review.typing").run_outside_cmdwin(function()
      if not vim.api.nvim_buf_is_loaded(buf) then
        if failure then
          notify.failure(failure)
        end
      elseif plan.pending_writes == 0 then
        vim.bo[buf].bufhidden = "wipe"
        if failure then
          on_rejected(plan, failure)
        else
          on_accepted(plan)
        end
      end
    end)
  end)
end

---@param chat lca.Chat
---@return lca.PlanBuffer
local function create(chat)
  local buf = vim.api.nvim_create_buf(false, true)
  local plan = { buf = buf, chat = chat, chat_id = chat.id, stored = "", pending_writes = 0 }
  local name = require("lca.ui.buffer_name").set(buf, "LCA plan")
  local group = vim.api.nvim_create_augroup("lca.plan." .. buf, {})
  vim.bo[buf].buftype = "acwrite"
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].modeline = false
  ---@param event vim.api.keyset.events
  ---@param pattern string
  ---@param action fun(plan: lca.PlanBuffer)
  local function on(event, pattern, action)
    vim.api.nvim_create_autocmd(event, {
      group = group,
      pattern = pattern,
      callback = function()
        action(plan)
      end,
    })
  end
  -- These match by name, so that `:write FILE` still writes a file.
  on("BufWriteCmd", name, write)
  on("BufReadCmd", name, function()
    load_stored(plan)
    vim.bo[buf].filetype = plan.filetype
  end)
  -- An exit would lose a text that the host then rejects. This event comes before the write of :wqall, and after :wq's.
  on("ExitPre", "*", function()
    plan.exiting = true
    if plan.pending_writes > 0 then
      vim.bo[buf].modified = true
      plan.exit_postponed = true
    end
    vim.schedule(function()
      plan.exiting = nil
    end)
  end)
  on("BufWipeout", ("<buffer=%d>"):format(buf), function()
    plans[plan.chat_id] = nil
    vim.api.nvim_del_augroup_by_id(group)
  end)
  plans[chat.id] = plan
  return plan
end

function M.edit()
  local chat = require("lca.chat").get()
  chat:call("plan_text", {}, function(stored, failure)
    local plan = plans[chat.id]
    if plan and vim.bo[plan.buf].modified then
      show(plan, true)
    elseif failure then
      notify.failure(failure)
    else
      plan = plan or create(chat)
      plan.stored = stored.text
      plan.filetype = stored.language
      load_stored(plan)
      show(plan, true)
      vim.bo[plan.buf].filetype = plan.filetype
    end
  end)
end

return M
