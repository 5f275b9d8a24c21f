-- Yanking a reply's code block, and applying it to the user's file.
local notify = require("lca.ui.notify")

local M = {}

local PLACEHOLDER = "%[SECRET_" .. ("%x"):rep(8) .. "%]"

---The code block under the cursor, or else the nearest above it.
---@param chat lca.Chat
---@return lca.Fence?
local function at_cursor(chat)
  local transcript = chat.view.transcript
  local start = transcript:index_at(vim.fn.line(".") - 1)
  -- What a card shows is no part of a reply, and the block above it is not what the user means.
  for index = transcript.blocks[start].card and 0 or start, 1, -1 do
    local fence = transcript.blocks[index].opens
    if fence and #fence.code > 0 then
      return fence
    end
  end
  notify.info("There is no code block here. Put the cursor in one, in a reply.")
end

---@param count integer
---@return string
local function lines(count)
  return count == 1 and "1 line" or count .. " lines"
end

---@param chat lca.Chat
function M.yank(chat)
  local fence, register = at_cursor(chat), vim.v.register
  if fence then
    -- As a yank does, it also sets the unnamed register.
    local contents = { regcontents = fence.code, regtype = "V", isunnamed = true }
    vim.fn.setreg(register == '"' and "0" or register, contents)
    notify.info(("Yanked %s."):format(lines(#fence.code)))
  end
end

---@param fence lca.Fence
---@param win integer?
---@return string? why
local function refusal(fence, win)
  local secret = table.concat(fence.code, "\n"):match(PLACEHOLDER)
  if secret then
    return ("%s stands for a secret. Yank with gy, and fill it in."):format(secret)
  elseif not fence.closed then
    return "the block is unfinished. gy yanks what there is."
  elseif not win then
    return "no file is open in this tab page. Open one, or yank with gy."
  elseif not vim.bo[vim.api.nvim_win_get_buf(win)].modifiable then
    return "the file's buffer has 'modifiable' off."
  end
end

---Replaces the file window's last selection, or else goes in below its cursor. Nothing is saved.
---@param chat lca.Chat
function M.apply(chat)
  local focus = require("lca.editor.focus")
  local fence, win, selection = at_cursor(chat), focus.window(), focus.current().selection
  if not fence then
    return
  end
  local why = refusal(fence, win)
  if why then
    return notify.warn("Not applied: " .. why)
  end
  vim.api.nvim_set_current_win(assert(win))
  local first, last = vim.fn.line(".") + 1, vim.fn.line(".")
  if selection then
    first, last = selection.first, selection.last
  elseif vim.fn.line("$") == 1 and vim.fn.getline(1) == "" then
    first = 1
  end
  -- Setting it ends the undo step that is open.
  vim.cmd("let &l:undolevels = &l:undolevels")
  vim.api.nvim_buf_set_lines(0, first - 1, last, true, fence.code)
  vim.cmd("let &l:undolevels = &l:undolevels")
  -- The selection is spent: the next block must not replace this one.
  vim.cmd.delmarks("<>")
  vim.api.nvim_buf_set_mark(0, "[", first, 0, {})
  vim.api.nvim_buf_set_mark(0, "]", first + #fence.code - 1, 0, {})
  vim.api.nvim_win_set_cursor(0, { first, 0 })
  local done = selection and ("Replaced %s with"):format(lines(last - first + 1)) or "Inserted"
  notify.info(("%s %s. u undoes it."):format(done, lines(#fence.code)))
end

return M
