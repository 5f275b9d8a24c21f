-- The subcommands of :Lca. The other commands are short forms of some of them.
local M = {}

---@class lca.Subcommand
---@field run fun(argument: string, range: lca.Range?)
---@field choices? string[]

---@return lca.Chat
local function chat()
  return require("lca.chat").get()
end

---@param module string
---@param name string
---@param choices string[]?
---@return lca.Subcommand
local function calling(module, name, choices)
  return {
    choices = choices,
    run = function(argument, range)
      require("lca." .. module)[name](argument, range)
    end,
  }
end

---@param module string
---@param name string Of a function that takes the chat and the argument.
---@return lca.Subcommand
local function on_chat(module, name)
  return {
    run = function(argument)
      require("lca." .. module)[name](chat(), argument)
    end,
  }
end

---@type table<string, lca.Subcommand>
local SUBCOMMANDS = {
  chat = {
    run = function(text)
      if text == "" then
        return chat():focus()
      end
      chat():show()
      chat():send(text)
    end,
  },
  toggle = {
    run = function()
      if chat().windows:is_in_view() then
        chat().windows:close()
      else
        chat():focus()
      end
    end,
  },
  new = {
    run = function()
      if require("lca.chat").existing() then
        chat():begin()
      end
      chat():focus()
    end,
  },
  approve = {
    choices = { "all", "always" },
    run = function(scope)
      if scope == "all" then
        return require("lca.review").approve_all()
      end
      require("lca.review").decide(true, nil, scope == "always")
    end,
  },
  deny = {
    run = function(reason)
      require("lca.review").decide(false, reason)
    end,
  },
  stop = {
    run = function()
      if require("lca.chat").existing() and chat().activity then
        chat():stop()
      else
        require("lca.ui.notify").info("No turn is running.")
      end
    end,
  },
  mode = {
    choices = { "act", "plan", "ask", "manual", "composer" },
    run = function(name)
      chat():show()
      chat():set_mode(name)
    end,
  },
  save = calling("commands.sessions", "save"),
  sessions = {
    choices = { "all" },
    run = function(scope)
      require("lca.commands.sessions").pick(scope == "all")
    end,
  },
  setup = {
    run = function()
      require("lca.setup.wizard").start(chat())
    end,
  },
  retry = on_chat("chat.resend", "retry"),
  amend = on_chat("chat.resend", "amend"),
  export = on_chat("chat.export", "run"),
  undo = calling("commands.undo", "undo", { "--skip-conflicts" }),
  redo = calling("commands.undo", "redo", { "--skip-conflicts" }),
  rewind = calling("commands.undo", "rewind", { "--skip-conflicts" }),
  checkpoint = calling("commands.undo", "checkpoint", { "save", "restore", "list", "delete" }),
  edit = calling("commands.selection", "edit"),
  ask = calling("commands.selection", "ask"),
  add = calling("commands.selection", "add"),
  fix = calling("commands.selection", "fix"),
  search = calling("commands.search", "pick"),
  index = calling("commands.index", "build", { "--rebuild" }),
  models = calling("setup.models", "pick"),
  model = calling("setup.models", "choose", { "auto" }),
  test = calling("setup.models", "test"),
  context = calling("setup.models", "widen"),
  image = calling("setup.models", "attach"),
  ["local"] = calling("setup.local_model", "command", { "status", "stop", "smollm2" }),
  config = calling("setup.settings", "show"),
  trust = calling("setup.settings", "trust"),
  key = calling("setup.settings", "key", { "claude", "gemini", "openai" }),
  audit = calling("setup.settings", "audit"),
  review = calling("review", "show"),
  changes = calling("review.changes", "show", { "chat" }),
  mcp = calling("commands.mcp", "run", { "restart" }),
  team = calling("team", "run", { "pause", "resume" }),
  plan = calling("commands.plan", "edit"),
  serve = calling("commands.serve", "run", { "stop" }),
  skills = calling("commands.skills", "pick"),
  settings = calling("editor.files", "settings"),
  memory = calling("editor.files", "memory"),
  log = calling("editor.files", "log"),
  stats = calling("commands.stats", "show"),
  autocomplete = calling("ghost.switch", "command", { "on", "off" }),
  keys = calling("chat.keys", "help"),
}

---These take one of their choices or nothing. Other words must not be passed over: `approve no` would approve.
local STRICT = vim.split(
  "toggle new approve stop sessions setup retry amend undo redo rewind models test config trust audit "
    .. "index review plan skills settings memory log stats keys",
  " "
)

---@return string[]
local function names()
  local found = vim.tbl_keys(SUBCOMMANDS)
  table.sort(found)
  return found
end

---@param line string What follows :Lca.
---@param range lca.Range?
function M.run(line, range)
  require("lca.ui.highlight.groups").define()
  local name, argument = line:match("^%s*(%S*)%s*(.*)$")
  local key = name == "" and "chat" or name:lower()
  local subcommand = SUBCOMMANDS[key]
  if subcommand then
    local choices, given = subcommand.choices or {}, vim.trim(argument)
    if given ~= "" and vim.list_contains(STRICT, key) and not vim.list_contains(choices, given) then
      return require("lca.ui.notify").failure({
        message = (':Lca %s does not take "%s", so nothing was done.'):format(key, given),
        hint = #choices > 0 and ("Give it %s, or nothing."):format(table.concat(choices, ", ")) or "Give it alone.",
      })
    end
    return subcommand.run(given, range)
  end
  local near = vim.fn.matchfuzzy(names(), name)[1] or vim.fn.matchfuzzy(names(), name:sub(1, 2))[1]
  local hint = near and ("Did you mean :Lca %s?"):format(near) or ":Lca <Tab> lists them."
  require("lca.ui.notify").failure({ message = ('There is no subcommand "%s".'):format(name), hint = hint })
end

---@param line string The command line up to the cursor.
---@return string[]
function M.complete(line)
  local words = vim.split(line:match("Lca?%s+(.*)$") or "", "%s+")
  local subcommand = SUBCOMMANDS[words[1]]
  if (words[1] == "image" or words[1] == "export") and #words == 2 then
    return vim.fn.getcompletion(words[2], "file")
  end
  local choices = #words == 1 and names() or #words == 2 and subcommand and subcommand.choices or {}
  return vim.tbl_filter(function(choice)
    return vim.startswith(choice, words[#words])
  end, choices)
end

return M
