-- The picker as a snacks.nvim picker, with the user's own layout and keys.

local text = require("lca.picker.text")

local M = {}

---These actions all expect items that are files.
local FILE_ACTIONS = { "jump", "edit_split", "edit_vsplit", "tab", "qflist", "qflist_all", "loclist", "pick_win" }

---Tell whether to use it. Many users have snacks.nvim for its other parts, and leave its picker off.
---@return boolean
function M.is_available()
  local found, snacks = pcall(require, "snacks")
  return found and (require("lca.config").get().picker == "snacks" or snacks.config.picker.enabled == true)
end

---@param entry { text: string, item: lca.picker.Item }
---@param picker table
---@return table[]
local function format(entry, picker)
  if not entry.item.detail then
    return { { entry.text } }
  end
  local width = vim.api.nvim_win_get_width(picker.list.win.win) - 3
  local row, detail_start = text.columns(entry.text, entry.item, width)
  return { { row:sub(1, detail_start) }, { row:sub(detail_start + 1), "LcaPickerDetail" } }
end

---@param items lca.picker.Item[]
---@return table[]
local function entries_for(items)
  return vim.tbl_map(function(item)
    return { text = text.line(item.text), item = item }
  end, items)
end

---@param picker table
---@param spec lca.picker.Spec
---@param status string?
local function show_hints(picker, spec, status)
  local hints = (status and status .. "  " or "") .. text.key_hints(spec.actions)
  vim.api.nvim_buf_set_extmark(picker.input.win.buf, vim.api.nvim_create_namespace("lca.picker"), 0, 0, {
    id = 1,
    virt_text = { { hints, "LcaPickerDetail" } },
  })
end

---@param picker table
---@param rank integer
local function refresh(picker, rank)
  -- snacks reads its input up to 200 ms late, and would then search again and lose the selection.
  picker.input.filter.search = picker.input:get()
  picker:find({
    on_done = function()
      if not picker.closed then
        picker.list:view(rank)
      end
    end,
  })
end

---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
local function start(modal, spec)
  local picker
  local function selected()
    local entry = picker:current()
    return entry and entry.item or nil
  end
  local live = require("lca.picker.live_search").new(modal, spec, {
    selected = selected,
    draw = function(rank, status)
      show_hints(picker, spec, status)
      if rank then
        refresh(picker, rank)
      end
    end,
  })

  local actions = {}
  local keys = {}
  ---@param action lca.picker.Action
  local function handler(action)
    return function()
      if live then
        live:act(action, picker.input:get(), selected())
      else
        modal:act(action, selected())
      end
    end
  end
  actions.confirm = handler({ key = "<CR>", label = "open", run = spec.on_choice })
  for _, name in ipairs(FILE_ACTIONS) do
    actions[name] = function() end
  end
  for index, action in ipairs(spec.actions or {}) do
    actions["lca_" .. index] = handler(action)
    keys[action.key] = { "lca_" .. index, mode = { "i", "n" }, nowait = true, desc = action.label }
  end
  local request = spec.preview and require("lca.picker.preview").requester(modal, spec.preview)

  picker = require("snacks").picker.pick({
    title = text.title(spec):gsub("[{}]", { ["{"] = "(", ["}"] = ")" }),
    finder = function()
      return entries_for(live and live.items or spec.items)
    end,
    live = live ~= nil,
    [live and "search" or "pattern"] = text.query(spec),
    matcher = live and { sort_empty = false } or nil,
    format = format,
    show_empty = true,
    sort = { fields = { "score:desc", "idx" } },
    layout = not request and { preset = "select" } or nil,
    preview = function(context)
      if request then
        context.preview:reset()
        vim.bo[context.buf].modifiable = true
        request(context.buf, context.item.item)
      end
    end,
    actions = actions,
    win = {
      input = { keys = keys },
      list = { keys = keys },
      preview = { wo = { wrap = not spec.nowrap, number = false } },
    },
    on_show = function(shown)
      -- `nowait` wins over longer mappings, such as <C-r><C-w>, only if it is defined after them.
      for index, action in ipairs(spec.actions or {}) do
        local options = { buffer = shown.input.win.buf, nowait = true, desc = action.label }
        vim.keymap.set({ "i", "n" }, action.key, actions["lca_" .. index], options)
      end
      show_hints(shown, spec, live and live.status)
    end,
    on_close = function()
      modal:cancel()
    end,
  })
  modal:on_close(function()
    picker:close()
    -- snacks would close its windows only later, and the callback may open others.
    picker.layout:close()
    -- That leads to another close() later, which would end an Insert mode that the callback has begun.
    picker.close = function() end
  end)
  if live then
    modal:on({ "TextChanged", "TextChangedI" }, { buffer = picker.input.win.buf }, function()
      live:set_query(picker.input:get())
    end)
    live:start()
  end
end

---@return boolean
function M.supports_live_search()
  return true
end

---@param spec lca.picker.Spec
function M.pick(spec)
  require("lca.picker.modal").open(function(modal)
    start(modal, spec)
  end, spec.on_cancel)
end

return M
