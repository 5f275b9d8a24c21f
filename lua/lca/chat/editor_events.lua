-- What a live event does in the editor, outside the transcript.
local M = {}

---@type table<string, fun(chat: lca.Chat, event: table)>
local HANDLERS = {}

function HANDLERS.new_chat(chat)
  chat:begin()
end

function HANDLERS.open_chat(chat, event)
  chat:begin(event.session)
end

function HANDLERS.chat_list(chat)
  require("lca.commands.sessions").pick(false, chat.state.root)
end

---Put the message in an open commit buffer, above whatever the user has written there.
function HANDLERS.commit_message(chat, event)
  for _, win in ipairs({ vim.api.nvim_get_current_win(), unpack(vim.api.nvim_list_wins()) }) do
    local buf = vim.api.nvim_win_get_buf(win)
    local in_this_tab = vim.api.nvim_win_get_tabpage(win) == vim.api.nvim_get_current_tabpage()
    if in_this_tab and vim.bo[buf].filetype == "gitcommit" and vim.bo[buf].modifiable then
      local lines = vim.split(event.text, "\n")
      if vim.api.nvim_buf_get_lines(buf, 0, 1, false)[1] ~= "" then
        table.insert(lines, "")
      end
      vim.api.nvim_buf_set_lines(buf, 0, 0, false, lines)
      chat.view:notice("info", "It is in your commit buffer.")
      return
    end
  end
end

function HANDLERS.findings(chat, event)
  if #event.items > 0 then
    local items = vim.tbl_map(function(finding)
      return { filename = finding.path, lnum = finding.line, text = finding.text, type = finding.level:sub(1, 1) }
    end, event.items)
    vim.fn.setqflist({}, " ", { title = "LCA: review of the staged change", items = items, nr = "$" })
    local count = #items == 1 and "1 finding is" or #items .. " findings are"
    chat.view:notice("info", count .. " in the quickfix list.", ":copen shows it, and :cfirst goes to the first.")
  end
end

function HANDLERS.tool_ended(_, event)
  require("lca.review").on_tool_ended(event)
end

function HANDLERS.turn_ended(chat, event)
  if package.loaded["lca.tasks"] then
    require("lca.tasks").on_turn_ended(chat, event)
  end
end

function HANDLERS.team(chat, event)
  require("lca.team").on_event(chat, event)
end

---@param chat lca.Chat
---@param event table A live event, not a replayed one.
function M.handle(chat, event)
  if HANDLERS[event.type] then
    HANDLERS[event.type](chat, event)
  end
end

return M
