-- The chat's buffer-local keys, and the `g?` window that lists them.
local M = {}

---@class lca.Key
---@field lhs string[]
---@field desc string Empty to leave it out of the `g?` window.
---@field run fun(chat: lca.Chat)
---@field buffer? "input"|"transcript" By default, both.
---@field modes? string[] By default, Normal mode.

local CTRL_C = "\3"

---@param open boolean?
---@return fun(chat: lca.Chat)
local function fold(open)
  return function(chat)
    local row = chat.view:fold(vim.fn.line(".") - 1, open)
    if row then
      vim.api.nvim_win_set_cursor(0, { row + 1, 0 })
    end
  end
end

---@param keys string
local function feed_keys(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), "in", false)
end

---Make the action of an arrow key. On the input's first or last line it goes through the history.
---Anywhere else, and in a menu, the key keeps its meaning.
---@param key string
---@param step integer
---@return fun(chat: lca.Chat)
local function arrow(key, step)
  return function(chat)
    local in_menu = vim.fn.pumvisible() == 1
    local edge_line = step > 0 and 1 or vim.fn.line("$")
    if in_menu and chat.history:is_recalled() then
      -- The recalled text opened the menu, not the user. Close it, and press the key again.
      vim.api.nvim_feedkeys(vim.keycode(key), "im", false)
      feed_keys("<C-e>")
    elseif in_menu or chat.amending or vim.fn.line(".") ~= edge_line then
      local has_count = vim.v.count > 0 and vim.fn.mode() == "n"
      feed_keys(has_count and vim.v.count .. key or key)
    else
      chat.history:step(step)
    end
  end
end

---@param module string
---@param name string
---@return fun(chat: lca.Chat)
local function lazy(module, name)
  return function(chat)
    require("lca.chat." .. module)[name](chat)
  end
end

---@param chat lca.Chat
local function submit(chat)
  if require("lca.completion").handle_enter() then
    return
  end
  -- An open menu would stay until the next key, and keep a diff from opening.
  if vim.api.nvim_get_mode().mode == "ic" then
    feed_keys("<C-x><C-z>")
  end
  chat:submit()
end

local function insert_newline()
  feed_keys("<CR>")
end

---@param chat lca.Chat
local function cancel(chat)
  if chat.activity then
    chat:stop()
  elseif chat.amending then
    require("lca.chat.resend").cancel(chat)
  else
    vim.cmd.stopinsert()
  end
end

---@param chat lca.Chat
local function focus_input(chat)
  chat:focus()
end

---@param chat lca.Chat
local function switch_window(chat)
  local windows = chat.windows
  local other = vim.api.nvim_get_current_win() == windows.input and windows.transcript or windows.input
  if other and windows:is_visible() then
    vim.api.nvim_set_current_win(other)
  end
end

---@param chat lca.Chat
local function next_mode(chat)
  chat:set_mode("")
end

local function show_review()
  require("lca.review").show()
end

---@param chat lca.Chat
local function hide(chat)
  local review = require("lca.review").on_screen()
  if review and vim.t.lca_chat then -- This is the transcript beside its diff.
    review:hide()
  else
    chat.windows:close()
  end
end

---@type lca.Key[]
local KEYS = {
  { lhs = { "<CR>" }, desc = "Send the message", run = submit, buffer = "input", modes = { "n", "i" } },
  {
    lhs = { "<C-j>", "<S-CR>", "<M-CR>" },
    desc = "Start a new line",
    run = insert_newline,
    buffer = "input",
    modes = { "i" },
  },
  {
    lhs = { "<Up>" },
    desc = "Recall an earlier message",
    run = arrow("<Up>", 1),
    buffer = "input",
    modes = { "n", "i" },
  },
  { lhs = { "<Down>" }, desc = "", run = arrow("<Down>", -1), buffer = "input", modes = { "n", "i" } },
  {
    lhs = { "<C-l>" },
    desc = "Share your location, or stop",
    run = lazy("location", "toggle"),
    buffer = "input",
    modes = { "i" },
  },
  { lhs = { "gl" }, desc = "Share your location, or stop (chat)", run = lazy("location", "toggle") },
  {
    lhs = { "<M-v>" },
    desc = "Attach the clipboard's image",
    run = lazy("clipboard", "paste_image"),
    buffer = "input",
    modes = { "n", "i" },
  },
  { lhs = { "<C-c>" }, desc = "Stop the turn (chat)", run = cancel, modes = { "n", "i" } },
  { lhs = { "<CR>", "za" }, desc = "Open or close a card", run = fold(), buffer = "transcript" },
  { lhs = { "zo" }, desc = "", run = fold(true), buffer = "transcript" },
  { lhs = { "zc" }, desc = "", run = fold(false), buffer = "transcript" },
  { lhs = { "i", "a" }, desc = "Go to the input", run = focus_input, buffer = "transcript" },
  { lhs = { "gy" }, desc = "Yank the code block", run = lazy("code_blocks", "yank"), buffer = "transcript" },
  { lhs = { "gp" }, desc = "Put it in your file", run = lazy("code_blocks", "apply"), buffer = "transcript" },
  { lhs = { "gf", "gF" }, desc = "Go to path:line (chat)", run = lazy("goto_file", "follow") },
  { lhs = { "gr" }, desc = "Retry the last message (chat)", run = lazy("resend", "retry") },
  { lhs = { "gR" }, desc = "Amend the last message (chat)", run = lazy("resend", "amend") },
  { lhs = { "<Tab>" }, desc = "Go to the other window (chat)", run = switch_window },
  { lhs = { "gm" }, desc = "Go to the next mode (chat)", run = next_mode },
  { lhs = { "gv" }, desc = "Show the proposed diff (chat)", run = show_review },
  { lhs = { "q" }, desc = "Hide the chat, or the diff", run = hide },
}

function M.help()
  local rows = {}
  for _, key in ipairs(vim.list_extend(vim.list_slice(KEYS), require("lca.review").KEYS)) do
    if key.desc ~= "" then
      table.insert(rows, { table.concat(key.lhs, " "), key.desc .. (key.buffer and " (" .. key.buffer .. ")" or "") })
    end
  end
  require("lca.ui.key_list").open("LCA keys", rows, ":Lca <Tab> lists the other actions; see :help lca")
end

---@type integer? The chat buffer that gets the next key. Nil if that key would complete a command such as `f`.
local idle_buf

---Press CTRL-C again if Neovim skipped its mapping. Neovim does that when the key arrives while it is busy, for
---example drawing a reply, because it then takes the key as an interrupt.
---@param key string
---@param typed string
local function repeat_skipped_ctrl_c(key, typed)
  local buf = idle_buf
  idle_buf = nil
  if buf and key == CTRL_C and typed == CTRL_C and vim.fn.mode():find("^[ni]") then
    vim.schedule(function()
      if vim.api.nvim_get_current_buf() == buf and vim.fn.maparg("<C-c>", vim.fn.mode()) ~= "" then
        vim.api.nvim_feedkeys(CTRL_C, "im", false)
      end
    end)
  end
end

---@param buf integer
local function watch_ctrl_c(buf)
  vim.on_key(repeat_skipped_ctrl_c, vim.api.nvim_create_namespace("lca.interrupt"))
  vim.api.nvim_create_autocmd("SafeState", {
    buffer = buf,
    callback = function()
      idle_buf = buf
    end,
  })
end

---@param chat lca.Chat
---@param buf integer
---@param buffer_kind "input"|"transcript"
function M.attach(chat, buf, buffer_kind)
  for _, key in ipairs(KEYS) do
    if not key.buffer or key.buffer == buffer_kind then
      for _, lhs in ipairs(key.lhs) do
        vim.keymap.set(key.modes or "n", lhs, function()
          key.run(chat)
        end, { buffer = buf, nowait = true, desc = key.desc })
      end
    end
  end
  watch_ctrl_c(buf)
  require("lca.review").map_keys(chat, buf)
end

return M
