-- :Lca team: picking, starting and steering a team run, which is one turn of a chat.
local View = require("lca.team.view")
local notify = require("lca.ui.notify")
local runs = require("lca.team.runs")

local M = {}

---@type table<lca.Chat, true> The chats whose next run opens its view.
local awaited = {}

---@return lca.Chat
local function current()
  return require("lca.chat").get()
end

local function watch_turns()
  vim.api.nvim_create_autocmd("User", {
    group = vim.api.nvim_create_augroup("lca.team", {}),
    pattern = { "LcaTurnEnd", "LcaStatus" },
    callback = function()
      for _, run in ipairs(runs.sweep()) do
        View.update(run)
      end
      for chat in pairs(awaited) do
        awaited[chat] = chat.activity and true or nil
      end
    end,
  })
end

---The view waits for the run's first event, so that a team which is refused leaves no empty window.
---@param chat lca.Chat
---@param message string
local function send(chat, message)
  watch_turns()
  awaited[chat] = true
  chat:show()
  chat:send(message)
end

---@param run lca.team.Run?
---@param action fun(chat: lca.Chat)
local function steer(run, action)
  if not run or not runs.is_going(run) then
    notify.info(run and ("This run is %s."):format(run.state) or "No team is running.")
  elseif not run.chat then
    notify.info("Another LCA process is running it.")
  else
    action(run.chat)
  end
end

---@param chat lca.Chat
local function pause(chat)
  chat:call("team_pause", {})
end

---@param id string Empty for the latest.
local function resume(id)
  local chat = current()
  if runs.going_in(chat) or awaited[chat] then
    return notify.info("A team is still running in this chat.")
  end
  send(chat, vim.trim("/team-resume " .. id))
end

---@param view lca.team.View
local function show_transcript(view)
  local agent, win = view:agent(), vim.api.nvim_get_current_win()
  if not agent then
    return
  end
  local chat = runs.is_going(view.run) and view.run.chat or current()
  chat:call("team_transcript", { run = view.run.run, agent = agent }, function(text, failure)
    if failure then
      notify.failure(failure)
    elseif vim.api.nvim_get_current_win() == win then
      local buf = require("lca.ui.report").open("transcript", { text:find("%S") and text or "Nothing yet." })
      vim.api.nvim_win_set_height(0, math.floor(vim.o.lines / 2))
      vim.bo[buf].syntax = "markdown"
      vim.wo[0][0].wrap, vim.wo[0][0].linebreak = true, true
      vim.keymap.set("n", "q", function()
        vim.api.nvim_buf_delete(buf, { force = true })
        pcall(vim.api.nvim_set_current_win, win)
      end, { buffer = buf, nowait = true })
    end
  end)
end

---@type table<string, fun(view: lca.team.View)>
local KEYS = {
  ["<CR>"] = show_transcript,
  p = function(view)
    steer(view.run, pause)
  end,
  r = function(view)
    resume(view.run.run)
  end,
  x = function(view)
    steer(view.run, function(chat)
      chat:stop()
    end)
  end,
  q = View.close,
}

---Opens the view because the user asked for it, and goes there unless they are typing.
---@param chat lca.Chat
---@param run lca.team.Run
---@return lca.team.View
local function visit(chat, run)
  local view = View.open(chat, run, KEYS)
  if vim.api.nvim_get_mode().mode == "n" then
    vim.api.nvim_set_current_win(view.win)
  end
  return view
end

---@param chat lca.Chat
---@param name string
---@param task string Asked for if empty.
local function start(chat, name, task)
  if task ~= "" then
    return send(chat, ("/team %s %s"):format(name, task))
  end
  require("lca.picker").input({ title = "Task for " .. name }, function(typed)
    if typed and typed:find("%S") then
      start(chat, name, vim.trim(typed))
    end
  end)
end

---@param chat lca.Chat
---@param team { name: string, description: string, source: string, problem: string, text: string }
---@return lca.picker.Item
local function team_item(chat, team)
  local usable = team.problem == ""
  return {
    text = team.name,
    detail = ("%s · %s"):format(team.source, usable and team.description or "unusable"),
    value = {
      preview = usable and team.text or team.problem,
      filetype = usable and "yaml" or nil,
      choose = function()
        if not usable then
          return notify.failure({ message = team.problem })
        end
        start(chat, team.name, "")
      end,
    },
  }
end

---@param chat lca.Chat
---@param listed { run: string, team: string, task: string, state: string, updated: number }
---@return lca.picker.Item
local function run_item(chat, listed)
  local detail = ("%s · %s"):format(listed.state, os.date("%b %d %H:%M", math.floor(listed.updated)))
  return {
    text = ("%s: %s"):format(listed.team, listed.task),
    detail = detail,
    value = {
      preview = ("Run %s\n%s\n\n%s"):format(listed.run, detail, listed.task),
      choose = function()
        local live = runs.going(listed.run)
        if live then
          visit(chat, live)
        else
          visit(chat, vim.tbl_extend("keep", listed, { tokens = 0, budget = 0, note = "", agents = {} })):fetch()
        end
      end,
    },
  }
end

---@param chat lca.Chat
local function pick(chat)
  chat:request("teams", {}, function(teams)
    chat:call("team_runs", {}, function(recent, unlisted)
      if unlisted then
        notify.failure(unlisted)
      end
      local items = {}
      for _, team in ipairs(teams) do
        table.insert(items, team_item(chat, team))
      end
      for _, listed in ipairs(recent or {}) do
        table.insert(items, run_item(chat, listed))
      end
      require("lca.picker").pick({
        title = "Teams and recent runs",
        items = items,
        preview = function(item, show)
          show(vim.split(item.value.preview, "\n", { plain = true }), item.value.filetype)
        end,
        on_choice = function(item)
          item.value.choose()
        end,
      })
    end)
  end)
end

---@param argument string
function M.run(argument)
  local name, rest = argument:match("^(%S*)%s*(.*)$")
  local chat = current()
  local going = runs.going_in(chat)
  if name == "pause" then
    steer(going, pause)
  elseif name == "resume" then
    resume(rest)
  elseif going then
    visit(chat, going)
    if name ~= "" then
      notify.warn(("%s was not started: a team is still running in this chat."):format(name))
    end
  elseif name == "" then
    pick(chat)
  else
    start(chat, name, rest)
  end
end

---@param chat lca.Chat
---@param run lca.team.Run A live event.
function M.on_event(chat, run)
  if not runs.going_in(chat) then
    watch_turns()
  end
  runs.record(chat, run)
  View.update(run)
  if awaited[chat] then
    awaited[chat] = nil
    require("lca.review.typing").outside_cmdwin(function()
      View.open(chat, runs.going_in(chat) or run, KEYS)
    end)
  end
end

return M
