-- The chat's buffer-local keys, and the `?` window that lists them.
local M = {}

---@class lca.Key
---@field [1] string[] The keys.
---@field [2] string What they do.
---@field [3] fun(chat: lca.Chat)
---@field only? "input"|"transcript"
---@field modes? string[]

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
local function type_next(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), "in", false)
end

---At the input's edge an arrow goes through the history. Anywhere else, and in a menu, it is itself.
---@param key string
---@param step integer
---@return fun(chat: lca.Chat)
local function arrow(key, step)
  return function(chat)
    local in_menu = vim.fn.pumvisible() == 1
    if in_menu and chat.history:is_recalled() then
      -- The recalled text brought it up, not the user.
      vim.api.nvim_feedkeys(vim.keycode(key), "im", false)
      type_next("<C-e>")
    elseif in_menu or chat.amending or vim.fn.line(".") ~= (step > 0 and 1 or vim.fn.line("$")) then
      type_next((vim.v.count > 0 and vim.fn.mode() == "n" and vim.v.count or "") .. key)
    else
      chat.history:step(step)
    end
  end
end

---@param module string
---@param name string
---@return fun(chat: lca.Chat)
local function calling(module, name)
  return function(chat)
    require("lca.chat." .. module)[name](chat)
  end
end

---@type lca.Key[]
local KEYS = {
  {
    { "<CR>" },
    "Send the message",
    function(chat)
      if not require("lca.completion").enter() then
        -- An open menu would outlast its text until the next key, and keep a diff from opening.
        if vim.api.nvim_get_mode().mode == "ic" then
          type_next("<C-x><C-z>")
        end
        chat:submit()
      end
    end,
    only = "input",
    modes = { "n", "i" },
  },
  {
    { "<C-j>", "<S-CR>", "<M-CR>" },
    "Start a new line",
    function()
      type_next("<CR>")
    end,
    only = "input",
    modes = { "i" },
  },
  { { "<Up>" }, "Recall an earlier message", arrow("<Up>", 1), only = "input", modes = { "n", "i" } },
  { { "<Down>" }, "", arrow("<Down>", -1), only = "input", modes = { "n", "i" } },
  {
    { "<C-c>" },
    "Stop the turn (chat)",
    function(chat)
      if chat.activity then
        chat:stop()
      elseif chat.amending then
        require("lca.chat.resend").cancel(chat)
      else
        vim.cmd.stopinsert()
      end
    end,
    modes = { "n", "i" },
  },
  { { "<CR>", "za" }, "Open or close a card", fold(), only = "transcript" },
  { { "zo" }, "", fold(true), only = "transcript" },
  { { "zc" }, "", fold(false), only = "transcript" },
  {
    { "i", "a" },
    "Go to the input",
    function(chat)
      chat:focus()
    end,
    only = "transcript",
  },
  { { "gy" }, "Yank the code block", calling("code_blocks", "yank"), only = "transcript" },
  { { "gp" }, "Put it in your file", calling("code_blocks", "apply"), only = "transcript" },
  { { "gf", "gF" }, "Go to path:line (chat)", calling("goto_file", "follow") },
  { { "gr" }, "Retry the last message (chat)", calling("resend", "retry") },
  { { "gR" }, "Amend the last message (chat)", calling("resend", "amend") },
  {
    { "<Tab>" },
    "Go to the other window (chat)",
    function(chat)
      local windows = chat.windows
      local other = vim.api.nvim_get_current_win() == windows.input and windows.transcript or windows.input
      if other and windows:is_in_view() then
        vim.api.nvim_set_current_win(other)
      end
    end,
  },
  {
    { "gm" },
    "Go to the next mode (chat)",
    function(chat)
      chat:set_mode("")
    end,
  },
  {
    { "gv" },
    "Show the proposed diff (chat)",
    function()
      require("lca.review").show()
    end,
  },
  {
    { "q" },
    "Hide the chat, or the diff",
    function(chat)
      chat.windows:close()
    end,
  },
}

function M.help()
  local lines = {}
  for _, key in ipairs(vim.list_extend(vim.list_slice(KEYS), require("lca.review").KEYS)) do
    if key[2] ~= "" then
      local where = key.only and " (" .. key.only .. ")" or ""
      table.insert(lines, (" %-20s %s%s "):format(table.concat(key[1], " "), key[2], where))
    end
  end
  vim.list_extend(lines, { "", " :Lca <Tab> lists the other actions; see :help lca" })
  local buf = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  vim.bo[buf].bufhidden, vim.bo[buf].modifiable = "wipe", false
  local width, height = math.min(60, vim.o.columns - 2), math.max(math.min(#lines, vim.o.lines - 4), 1)
  local win = vim.api.nvim_open_win(buf, true, {
    relative = "editor",
    row = math.floor((vim.o.lines - height) / 2) - 1,
    col = math.floor((vim.o.columns - width) / 2),
    width = width,
    height = height,
    style = "minimal",
    border = "rounded",
    title = " LCA keys ",
  })
  vim.fn.matchadd("LcaKey", [[^ [^:]\{20}]])
  local function close()
    pcall(vim.api.nvim_win_close, win, true)
  end
  for _, key in ipairs({ "q", "?", "<Esc>" }) do
    vim.keymap.set("n", key, close, { buffer = buf, nowait = true })
  end
  vim.api.nvim_create_autocmd("WinLeave", { buffer = buf, once = true, callback = vim.schedule_wrap(close) })
end

---@param chat lca.Chat
---@param buf integer
---@param which "input"|"transcript"
function M.attach(chat, buf, which)
  for _, key in ipairs(KEYS) do
    for _, lhs in ipairs((key.only or which) == which and key[1] or {}) do
      vim.keymap.set(key.modes or "n", lhs, function()
        key[3](chat)
      end, { buffer = buf, nowait = true, desc = key[2] })
    end
  end
  require("lca.chat.interrupt").attach(buf)
  require("lca.review").map_keys(buf)
end

return M
