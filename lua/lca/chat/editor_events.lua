-- What an event does in the editor, beside the chat.
local M = {}

---@type table<string, fun(chat: lca.Chat, event: table)>
local EFFECTS = {}

function EFFECTS.new_chat(chat)
  chat:begin()
end

---Git waits for Neovim to exit, and the chat's windows would keep it open after :wq.
---@param chat lca.Chat
---@param buf integer
local function hide_on_quit(chat, buf)
  vim.api.nvim_create_autocmd("QuitPre", {
    group = vim.api.nvim_create_augroup("lca.commit", {}),
    buffer = buf,
    nested = true,
    callback = function()
      local others = vim.tbl_filter(function(win)
        return vim.fn.win_gettype(win) == "" and not chat.windows:has(win)
      end, vim.api.nvim_list_wins())
      if #others == 1 then
        chat.windows:close()
      end
    end,
  })
end

---It goes above whatever the user has written there.
function EFFECTS.commit_message(chat, event)
  for _, win in ipairs({ vim.api.nvim_get_current_win(), unpack(vim.api.nvim_list_wins()) }) do
    local buf = vim.api.nvim_win_get_buf(win)
    local ours = vim.api.nvim_win_get_tabpage(win) == vim.api.nvim_get_current_tabpage()
    if ours and vim.bo[buf].filetype == "gitcommit" and vim.bo[buf].modifiable then
      local lines, first = vim.split(event.text, "\n"), vim.api.nvim_buf_get_lines(buf, 0, 1, false)[1]
      vim.api.nvim_buf_set_lines(buf, 0, 0, false, first == "" and lines or vim.list_extend(lines, { "" }))
      hide_on_quit(chat, buf)
      chat.view:notice("info", "It is in your commit buffer.")
      return
    end
  end
end

function EFFECTS.findings(chat, event)
  if #event.items > 0 then
    local items = vim.tbl_map(function(finding)
      return { filename = finding.path, lnum = finding.line, text = finding.text, type = finding.level:sub(1, 1) }
    end, event.items)
    vim.fn.setqflist({}, " ", { title = "LCA: review of the staged change", items = items, nr = "$" })
    local count = #items == 1 and "1 finding is" or #items .. " findings are"
    chat.view:notice("info", count .. " in the quickfix list.", ":copen shows it, and :cfirst goes to the first.")
  end
end

function EFFECTS.tool_ended(_, event)
  require("lca.review").on_tool_ended(event)
end

function EFFECTS.team(chat, event)
  require("lca.team").on_event(chat, event)
end

---@param chat lca.Chat
---@param event table One that is live, not replayed.
function M.follow(chat, event)
  if EFFECTS[event.type] then
    EFFECTS[event.type](chat, event)
  end
end

return M
