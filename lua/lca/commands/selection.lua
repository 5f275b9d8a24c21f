-- The subcommands that start from lines of a file: edit, ask and fix.
local focus = require("lca.editor.focus")
local notify = require("lca.ui.notify")

local M = {}

---@class lca.Range
---@field first integer
---@field last integer

local DIAGNOSTIC_CONTEXT_LINES = 15

---Return the user's focus with `range` selected, or report why this buffer cannot be used.
---@param range lca.Range? The cursor's line if there is none.
---@return lca.Focus?
function M.focus_on(range)
  if require("lca.editor.buffers").overlays[vim.api.nvim_get_current_buf()] then
    notify.failure({ message = "An edit awaits your review here.", hint = "Decide it first: ga or gd." })
    return nil
  elseif vim.bo.buftype ~= "" then
    notify.failure({ message = "This works in a file's buffer.", hint = "Select lines there, and run it again." })
    return nil
  end
  local target = focus.current()
  range = range or { first = vim.fn.line("."), last = vim.fn.line(".") }
  target.selection = focus.range(0, range.first, range.last)
  target.line = target.selection.first
  return target
end

---Call `callback` with `text`, or with what the user types if `text` is empty.
---@param title string
---@param text string
---@param callback fun(words: string)
local function ask_if_empty(title, text, callback)
  if text ~= "" then
    return callback(text)
  end
  require("lca.picker").input({ title = title }, function(typed)
    if typed and typed:find("%S") then
      callback(typed)
    end
  end)
end

---@param chat lca.Chat
---@param buf integer
---@param selection lca.Selection
local function mark_while_working(chat, buf, selection)
  local namespace = vim.api.nvim_create_namespace("lca.rewriting")
  -- The buffer may have changed or gone while the instruction was typed.
  local marked, mark = pcall(vim.api.nvim_buf_set_extmark, buf, namespace, selection.first - 1, 0, {
    end_row = selection.last - 1,
    sign_text = "┃",
    sign_hl_group = "LcaInfo",
    virt_lines = { { { "Rewriting… ", "LcaInfo" }, { ":LcaStop cancels", "LcaDim" } } },
    -- A line above the first one would be out of view.
    virt_lines_above = selection.first > 1,
  })
  vim.api.nvim_create_autocmd("User", {
    pattern = "LcaStatus",
    callback = function()
      if marked and (chat.status.state ~= "working" or not chat.activity) then
        pcall(vim.api.nvim_buf_del_extmark, buf, namespace, mark)
        return true
      end
      return not marked
    end,
  })
end

---Have the lines rewritten. The chat stays hidden, and the result is shown as an overlay.
---@param instruction string
---@param range lca.Range?
function M.edit(instruction, range)
  local target = M.focus_on(range)
  local buf = vim.api.nvim_get_current_buf()
  if target then
    ask_if_empty("How should it change?", instruction, function(text)
      local chat = require("lca.chat").get()
      if chat.activity then
        return notify.failure({ message = "A turn is running.", hint = "Wait for it, or stop it with :LcaStop." })
      end
      mark_while_working(chat, buf, assert(target.selection))
      chat:send("/edit " .. text, target)
    end)
  end
end

---@param question string
---@param range lca.Range?
function M.ask(question, range)
  local target = M.focus_on(range)
  if target then
    ask_if_empty("What do you want to know?", question, function(text)
      local chat = require("lca.chat").get()
      chat:show()
      chat:send("@Code " .. text, target)
    end)
  end
end

---Ask the agent to fix the diagnostics under the cursor, or else those on its line.
---@param text string
function M.fix(text)
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  local on_line = vim.diagnostic.get(0, { lnum = line - 1 })
  local under_cursor = vim.tbl_filter(function(diagnostic)
    return diagnostic.col <= column and (column < diagnostic.end_col or diagnostic.end_lnum >= line)
  end, on_line)
  local messages = vim.tbl_map(function(diagnostic)
    return diagnostic.message .. (diagnostic.source and (" (%s)"):format(diagnostic.source) or "")
  end, #under_cursor > 0 and under_cursor or on_line)
  if #messages == 0 then
    return notify.info("There is no diagnostic on this line.")
  end
  local target =
    M.focus_on({ first = math.max(line - DIAGNOSTIC_CONTEXT_LINES, 1), last = line + DIAGNOSTIC_CONTEXT_LINES })
  if target then
    local chat = require("lca.chat").get()
    chat:show()
    -- In a fence, nothing that a language server wrote is read as a reference.
    local quoted = table.concat(messages, "\n"):gsub("```", "'''")
    chat:send(vim.trim(("/fix line %d of @Code\n```\n%s\n```\n%s"):format(line, quoted, text)), target)
  end
end

return M
