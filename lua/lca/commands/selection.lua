-- The subcommands that begin in a file: edit, ask, add and fix.
local focus = require("lca.editor.focus")
local notify = require("lca.ui.notify")

local M = {}

---@class lca.Range
---@field first integer
---@field last integer

local AROUND_DIAGNOSTIC = 15

---@param range lca.Range? The cursor's line if there is none.
---@return lca.Focus?
local function focused(range)
  if require("lca.editor.buffers").lent[vim.api.nvim_get_current_buf()] then
    notify.failure({ message = "An edit awaits your review here.", hint = "Decide it first: ga or gd." })
    return nil
  elseif vim.bo.buftype ~= "" then
    notify.failure({ message = "This works in a file's buffer.", hint = "Select lines there, and run it again." })
    return nil
  end
  local where, line = focus.current(), vim.fn.line(".")
  where.selection = focus.lines(0, range and range.first or line, range and range.last or line)
  where.line = where.selection.first
  return where
end

---@param title string
---@param words string
---@param go_on fun(words: string)
local function with_words(title, words, go_on)
  if words ~= "" then
    return go_on(words)
  end
  require("lca.picker").input({ title = title }, function(typed)
    if typed and typed:find("%S") then
      go_on(typed)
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

---The chat stays out of sight: the answer comes as an overlay.
---@param instruction string
---@param range lca.Range?
function M.edit(instruction, range)
  local where, buf = focused(range), vim.api.nvim_get_current_buf()
  if where then
    with_words("How should it change?", instruction, function(words)
      local chat = require("lca.chat").get()
      if chat.activity then
        return notify.failure({ message = "A turn is running.", hint = "Wait for it, or stop it with :LcaStop." })
      end
      mark_while_working(chat, buf, assert(where.selection))
      chat:send("/edit " .. words, where)
    end)
  end
end

---@param question string
---@param range lca.Range?
function M.ask(question, range)
  local where = focused(range)
  if where then
    with_words("What do you want to know?", question, function(words)
      local chat = require("lca.chat").get()
      chat:show()
      chat:send("@Code " .. words, where)
    end)
  end
end

---Puts a reference to the lines, or to the whole file, in the draft.
---@param _ string
---@param range lca.Range?
function M.add(_, range)
  local where = focused(range)
  if where then
    local chat = require("lca.chat").get()
    local real = vim.uv.fs_realpath(where.path or "") or where.path or ""
    local path = real ~= "" and vim.fs.relpath(chat.state.root, real)
    local lines = range and (":%d-%d"):format(range.first, range.last) or ""
    local quote = path and path:gsub("%b()", ""):find("[()]") and '"' or ""
    local reference = path and ("@Files(%s) "):format(quote .. path .. lines .. quote) or "@Code "
    chat:show()
    chat.input:set((chat.input:text():gsub("%S$", "%0 ")) .. reference)
    chat:focus()
  end
end

---@param words string
function M.fix(words)
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  local on_line = vim.diagnostic.get(0, { lnum = line - 1 })
  local under = vim.tbl_filter(function(diagnostic)
    return diagnostic.col <= column and (column < diagnostic.end_col or diagnostic.end_lnum >= line)
  end, on_line)
  local said = vim.tbl_map(function(diagnostic)
    return diagnostic.message .. (diagnostic.source and (" (%s)"):format(diagnostic.source) or "")
  end, #under > 0 and under or on_line)
  if #said == 0 then
    return notify.info("There is no diagnostic on this line.")
  end
  local where = focused({ first = math.max(line - AROUND_DIAGNOSTIC, 1), last = line + AROUND_DIAGNOSTIC })
  if where then
    local chat = require("lca.chat").get()
    chat:show()
    -- In a fence, nothing that a language server wrote is read as a reference.
    local quoted = table.concat(said, "\n"):gsub("```", "'''")
    chat:send(vim.trim(("/fix line %d of @Code\n```\n%s\n```\n%s"):format(line, quoted, words)), where)
  end
end

return M
