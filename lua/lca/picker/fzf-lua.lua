-- The picker as an fzf-lua picker, with the user's own layout and keys.

local text = require("lca.picker.text")

local M = {}

---fzf reloads only on one of its own events, so LCA presses this key in fzf's terminal when an answer arrives.
local RELOAD_KEY = "f12"
local RELOAD_BYTES = "\27[24~"

---@return boolean
function M.is_available()
  return pcall(require, "fzf-lua") and vim.fn.executable(require("fzf-lua.config").globals.fzf_bin or "fzf") == 1
end

---Tell whether a live search can work. skim has other bindings, and an fzf in a tmux pane has no terminal in Neovim.
---@return boolean
function M.supports_live_search()
  local globals = require("fzf-lua.config").globals
  local program = vim.fn.fnamemodify(globals.fzf_bin or "fzf", ":t:r")
  return program == "fzf" and not (globals.fzf_opts or {})["--tmux"]
end

---@param key string Such as <C-r>.
---@return string
local function fzf_key(key)
  return (key:lower():gsub("[<>]", ""):gsub("^c%-", "ctrl-"):gsub("^[am]%-", "alt-"))
end

---@param listed lca.picker.Item[] Every item that fzf has been given so far. `items` are appended to it.
---@param items lca.picker.Item[]
---@return string[]
local function rows_for(listed, items)
  local colorize = require("fzf-lua").utils.ansi_from_hl
  local rows = {}
  for index, item in ipairs(items) do
    table.insert(listed, item)
    local detail = item.detail and "  " .. colorize("LcaPickerDetail", text.line(item.detail)) or ""
    rows[index] = ("%d\t%s%s"):format(#listed, text.line(item.text), detail)
  end
  return rows
end

---@param listed lca.picker.Item[]
---@param row string? It begins with the item's number, which fzf hides.
---@return lca.picker.Item?
local function item_of(listed, row)
  return listed[tonumber(row and row:match("^%d+") or "")]
end

---@param spec lca.picker.Spec
---@return table<string, lca.picker.Action>
local function actions_by_key(spec)
  local actions = { enter = { key = "<CR>", label = "open", run = spec.on_choice } }
  for _, action in ipairs(spec.actions or {}) do
    actions[fzf_key(action.key)] = action
  end
  return actions
end

---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
---@param listed lca.picker.Item[]
---@return table
local function previewer_for(modal, spec, listed)
  local request = require("lca.picker.preview").requester(modal, spec.preview)
  local Previewer = require("fzf-lua.previewer.builtin").base:extend()
  function Previewer:populate_preview_buf(row)
    local buf = self:get_tmp_buffer()
    self:set_preview_buf(buf, true)
    vim.wo[self.win.preview_winid].wrap = not spec.nowrap
    request(buf, item_of(listed, row))
  end
  return {
    _ctor = function()
      return Previewer
    end,
  }
end

---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
---@param listed lca.picker.Item[]
---@param options table
local function run_fixed(modal, spec, listed, options)
  for key, action in pairs(actions_by_key(spec)) do
    options.actions[key] = function(selected)
      modal:act(action, item_of(listed, selected[1]))
    end
  end
  require("fzf-lua").fzf_exec(rows_for(listed, spec.items), options)
end

---Run a live search. fzf reloads after each key and each answer, and always gets the latest answer at once.
---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
---@param listed lca.picker.Item[]
---@param options table
local function run_live(modal, spec, listed, options)
  local fzf = require("fzf-lua")
  local rows = {}
  local live, terminal, buf
  live = assert(require("lca.picker.live_search").new(modal, spec, {
    draw = function(rank)
      if rank then
        rows = rows_for(listed, live.items)
      end
      if terminal then
        -- fzf may just have exited.
        pcall(vim.api.nvim_chan_send, terminal, RELOAD_BYTES)
      end
    end,
  }))

  local function current_rows(fields)
    terminal = nil
    live:set_query(fields[1] or "")
    terminal = not modal.closing and buf and vim.bo[buf].channel
    return vim.list_extend({ "\t" .. (live.status or "") }, rows)
  end
  for key, action in pairs(actions_by_key(spec)) do
    -- fzf stays open, since the answer may not have arrived yet.
    options.actions[key] = {
      exec_silent = true,
      field_index = "{q} {}",
      fn = function(fields)
        live:act(action, fields[1] or "", item_of(listed, fields[2]))
      end,
    }
  end
  local reload = "reload:" .. require("fzf-lua.shell").stringify_data(current_rows, {}, "{q}")
  options.keymap = { fzf = { change = "first", [RELOAD_KEY] = reload } }
  options.fzf_opts["--header-lines"] = "1"
  options.multiprocess = false
  live:start()
  fzf.fzf_live(current_rows, options)
  -- fzf-lua forgets this window if the fzf of an earlier picker exits late.
  local window = fzf.utils.fzf_winobj()
  buf = window and window.fzf_bufnr
end

---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
local function start(modal, spec)
  local listed = {}
  local hints = text.key_hints(spec.actions)
  local run = spec.search and run_live or run_fixed
  run(modal, spec, listed, {
    prompt = "> ",
    query = spec.query and text.query(spec),
    actions = {},
    previewer = spec.preview and previewer_for(modal, spec, listed) or false,
    -- Resuming would bring back a picker whose callback has already been called.
    no_resume = true,
    no_hide = true,
    fzf_opts = {
      ["--delimiter"] = "\t",
      ["--with-nth"] = "2..",
      ["--tiebreak"] = "index",
      ["--multi"] = false,
      ["--header"] = hints ~= "" and hints or nil,
    },
    winopts = {
      title = " " .. text.title(spec) .. " ",
      on_close = function()
        -- An action runs just after the window has closed.
        vim.schedule(function()
          modal:cancel()
        end)
      end,
    },
  })
  local window = require("fzf-lua").utils.fzf_winobj()
  modal:on_close(function()
    if window and vim.api.nvim_win_is_valid(window.fzf_winid or -1) then
      window:close()
    end
  end)
end

---@param spec lca.picker.Spec
function M.pick(spec)
  require("lca.picker.modal").open(function(modal)
    start(modal, spec)
  end, spec.on_cancel)
end

return M
