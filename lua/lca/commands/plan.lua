-- :Lca plan: the chat's stored plan as YAML, in a buffer whose :write hands it to the host.
local notify = require("lca.ui.notify")

local M = {}

---@class lca.PlanBuffer
---@field buf integer
---@field chat lca.Chat
---@field conversation integer The chat's id when the plan was read.
---@field stored string
---@field unanswered integer Writes that the host has neither accepted nor refused.
---@field exiting? boolean The command that is running would exit Neovim.
---@field exit_after? boolean An exit was held up until the host answers.

local NAMESPACE = vim.api.nvim_create_namespace("lca.plan")

---@type table<integer, lca.PlanBuffer> By conversation.
local plans = {}

---@param buf integer
---@return string
local function text_of(buf)
  return table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, false), "\n") .. "\n"
end

---@param plan lca.PlanBuffer
local function fill(plan)
  local options = vim.bo[plan.buf]
  local levels = options.undolevels
  options.undolevels = -1
  vim.api.nvim_buf_set_lines(plan.buf, 0, -1, false, vim.split(plan.stored:gsub("\n$", ""), "\n", { plain = true }))
  options.undolevels, options.modified = levels, false
  vim.diagnostic.reset(NAMESPACE, plan.buf)
end

---@param plan lca.PlanBuffer
---@param enter boolean
---@return integer win
local function show(plan, enter)
  local win = vim.fn.bufwinid(plan.buf)
  if win == -1 then
    win = vim.api.nvim_open_win(plan.buf, false, { split = "above", win = -1 })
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

---@param plan lca.PlanBuffer
---@param failure lca.Failure
local function refused(plan, failure)
  local buf, typing = plan.buf, vim.api.nvim_get_mode().mode ~= "n"
  local named = tonumber(failure.message:match("%f[%a][Ll]ine (%d+)"))
  local line = math.max(math.min(named or 1, vim.api.nvim_buf_line_count(buf)), 1)
  vim.bo[buf].modified, plan.exit_after = true, nil
  local win = show(plan, not typing)
  if named and not (typing and win == vim.api.nvim_get_current_win()) then
    vim.api.nvim_win_set_cursor(win, { line, 0 })
  end
  local diagnostic = { lnum = line - 1, col = 0, message = failure.message, source = "lca" }
  vim.diagnostic.set(NAMESPACE, buf, { diagnostic }, { virtual_lines = true, virtual_text = false })
  notify.failure(failure)
end

---@param plan lca.PlanBuffer
local function accepted(plan)
  local buf = plan.buf
  vim.bo[buf].modified = text_of(buf) ~= plan.stored
  vim.diagnostic.reset(NAMESPACE, buf)
  if not vim.bo[buf].modified and #vim.fn.win_findbuf(buf) == 0 then
    vim.api.nvim_buf_delete(buf, {})
  end
  if plan.exit_after then
    plan.exit_after = nil
    vim.cmd("confirm qall")
  end
  notify.info("The plan is stored.")
end

---@param plan lca.PlanBuffer
local function write(plan)
  local buf, chat, text = plan.buf, plan.chat, text_of(plan.buf)
  if chat.id ~= plan.conversation or not vim.api.nvim_tabpage_is_valid(chat.tab) then
    return notify.failure({ message = "This plan's chat has ended.", hint = ":write FILE keeps the text." })
  end
  plan.unanswered, plan.exit_after = plan.unanswered + 1, plan.exiting
  -- :wq closes the window only if the write leaves the buffer unmodified, so it is that until the command ends.
  vim.bo[buf].bufhidden, vim.bo[buf].modified = "hide", plan.exiting == true
  vim.schedule(function()
    if plan.unanswered > 0 and vim.api.nvim_buf_is_loaded(buf) then
      vim.bo[buf].modified = true
    end
  end)
  chat:call("plan_edit", { text = text }, function(_, failure)
    plan.unanswered, plan.stored = plan.unanswered - 1, failure and plan.stored or text
    require("lca.review.typing").outside_cmdwin(function()
      if not vim.api.nvim_buf_is_loaded(buf) then
        if failure then
          notify.failure(failure)
        end
      elseif plan.unanswered == 0 then
        vim.bo[buf].bufhidden = "wipe"
        if failure then
          refused(plan, failure)
        else
          accepted(plan)
        end
      end
    end)
  end)
end

---@param chat lca.Chat
---@return lca.PlanBuffer
local function create(chat)
  local buf = vim.api.nvim_create_buf(false, true)
  local plan = { buf = buf, chat = chat, conversation = chat.id, stored = "", unanswered = 0 }
  local name, group = ("lca://plan/%d"):format(buf), vim.api.nvim_create_augroup("lca.plan." .. buf, {})
  vim.api.nvim_buf_set_name(buf, name)
  vim.bo[buf].buftype, vim.bo[buf].bufhidden, vim.bo[buf].modeline = "acwrite", "wipe", false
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
  -- By name, so that `:write FILE` writes a file.
  on("BufWriteCmd", name, write)
  on("BufReadCmd", name, function()
    fill(plan)
    vim.bo[buf].filetype = "yaml"
  end)
  -- An exit would lose a text that is then refused. :wqall comes here before its write, and :wq after.
  on("ExitPre", "*", function()
    plan.exiting = true
    if plan.unanswered > 0 then
      vim.bo[buf].modified, plan.exit_after = true, true
    end
    vim.schedule(function()
      plan.exiting = nil
    end)
  end)
  on("BufWipeout", ("<buffer=%d>"):format(buf), function()
    plans[plan.conversation] = nil
    vim.api.nvim_del_augroup_by_id(group)
  end)
  plans[chat.id] = plan
  return plan
end

function M.edit()
  local chat = require("lca.chat").get()
  chat:call("plan_text", {}, function(text, failure)
    local plan = plans[chat.id]
    if plan and vim.bo[plan.buf].modified then
      show(plan, true)
    elseif failure then
      notify.failure(failure)
    else
      plan = plan or create(chat)
      plan.stored = text
      fill(plan)
      show(plan, true)
      vim.bo[plan.buf].filetype = "yaml"
    end
  end)
end

return M
