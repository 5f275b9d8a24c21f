-- Yanks a reply's code block, or puts it in the user's file.
local notify = require("lca.ui.notify")

local M = {}

local SECRET_PLACEHOLDER = "%[SECRET_" .. ("%x"):rep(8) .. "%]"

---Return the code block under the cursor, or else the nearest one above it.
---@param chat lca.Chat
---@return lca.Fence?
local function code_block_at_cursor(chat)
  local transcript = chat.view.transcript
  local start = transcript:index_at(vim.fn.line(".") - 1)
  -- A card is not part of a reply. From there, the block above is not what the user means.
  if not transcript.blocks[start].card then
    for index = start, 1, -1 do
      local fence = transcript.blocks[index].opens_fence
      if fence and #fence.code > 0 then
        return fence
      end
    end
  end
  notify.info("There is no code block here. Put the cursor in one, in a reply.")
end

---@param count integer
---@return string
local function format_line_count(count)
  return count == 1 and "1 line" or count .. " lines"
end

---@param chat lca.Chat
function M.yank(chat)
  local fence = code_block_at_cursor(chat)
  local register = vim.v.register
  if fence then
    -- As a yank does, it also sets the unnamed register.
    local contents = { regcontents = fence.code, regtype = "V", isunnamed = true }
    vim.fn.setreg(register == '"' and "0" or register, contents)
    notify.info(("Yanked %s."):format(format_line_count(#fence.code)))
  end
end

---@param fence lca.Fence
---@param win integer?
---@return string?
local function reason_not_to_apply(fence, win)
  local secret = table.concat(fence.code, "\n"):match(SECRET_PLACEHOLDER)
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

---Replace the last selection in the user's file with the code block, or else put it below the cursor. Nothing is saved.
---@param chat lca.Chat
function M.apply(chat)
  local focus = require("lca.editor.focus")
  local fence = code_block_at_cursor(chat)
  local win = focus.window()
  local selection = focus.current().selection
  if not fence then
    return
  end
  local reason = reason_not_to_apply(fence, win)
  if reason then
    return notify.warn("Not applied: " .. reason)
  end
  vim.api.nvim_set_current_win(assert(win))
  local last = vim.fn.line(".")
  local first = last + 1
  if selection then
    first = selection.first
    last = selection.last
  elseif vim.fn.line("$") == 1 and vim.fn.getline(1) == "" then
    first = 1
  end
  -- Setting this option closes the open undo step.
  vim.cmd("let &l:undolevels = &l:undolevels")
  vim.api.nvim_buf_set_lines(0, first - 1, last, true, fence.code)
  vim.cmd("let &l:undolevels = &l:undolevels")
  -- Forget the selection, so that the next block does not replace this one.
  vim.cmd.delmarks("<>")
  vim.api.nvim_buf_set_mark(0, "[", first, 0, {})
  vim.api.nvim_buf_set_mark(0, "]", first + #fence.code - 1, 0, {})
  vim.api.nvim_win_set_cursor(0, { first, 0 })
  local action = selection and ("Replaced %s with"):format(format_line_count(last - first + 1)) or "Inserted"
  notify.info(("%s %s. u undoes it."):format(action, format_line_count(#fence.code)))
end

return M
