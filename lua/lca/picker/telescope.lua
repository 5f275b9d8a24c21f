-- The picker as a Telescope picker, with the user's own layout, sorter and keys.

local text = require("lca.picker.text")

local M = {}

---@return boolean
function M.is_available()
  return (pcall(require, "telescope.pickers"))
end

---@param item lca.picker.Item
---@return table
local function entry_for(item)
  local line = text.line(item.text)
  local function display(_, picker)
    if not item.detail then
      return line
    end
    local width = vim.api.nvim_win_get_width(picker.results_win) - vim.api.nvim_strwidth(picker.selection_caret) - 1
    local shown, detail_start = text.columns(line, item, width)
    local highlights = { { { detail_start, #shown }, "LcaPickerDetail" } }
    for _, span in ipairs(text.word_spans(shown, item.words)) do
      table.insert(highlights, { span, "TelescopeMatching" })
    end
    return shown, highlights
  end
  return { value = item, ordinal = line, display = display }
end

---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
---@return table|false
local function previewer_for(modal, spec)
  if not spec.preview then
    return false
  end
  local request = require("lca.picker.preview").requester(modal, spec.preview)
  return require("telescope.previewers").new_buffer_previewer({
    title = "Preview",
    define_preview = function(self, entry)
      if self.state.winid then
        vim.wo[self.state.winid].wrap = not spec.nowrap
        vim.wo[self.state.winid].linebreak = true
      end
      request(self.state.bufnr, entry.value)
    end,
  })
end

---@param picker table
---@param status string?
local function show_status(picker, status)
  vim.api.nvim_buf_set_extmark(picker.prompt_bufnr, vim.api.nvim_create_namespace("lca.picker"), 0, 0, {
    id = 1,
    virt_text = { { text.line(status or ""), "LcaPickerDetail" } },
  })
end

---Return the options of a live search. Telescope runs its finder after each key and each refresh, and always gets the
---latest answer at once.
---@param live lca.picker.LiveSearch
---@return table options
local function live_options(live)
  local function latest(prompt)
    live:set_query(prompt)
    return live.items
  end
  return {
    finder = require("telescope.finders").new_dynamic({ fn = latest, entry_maker = entry_for }),
    sorter = require("telescope.sorters").empty(),
    selection_strategy = "reset",
  }
end

---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
local function start(modal, spec)
  local actions = require("telescope.actions")
  local hints = text.key_hints(spec.actions)
  local picker

  local function selected()
    local entry = picker:get_selection()
    return entry and entry.value or nil
  end
  local live = require("lca.picker.live_search").new(modal, spec, {
    selected = selected,
    draw = function(rank, status)
      show_status(picker, status)
      if rank then
        picker.default_selection_index = rank
        picker:refresh()
      end
    end,
  })

  ---@param action lca.picker.Action
  ---@return fun()
  local function handler(action)
    return function()
      if live then
        live:act(action, picker:_get_prompt(), selected())
      else
        modal:act(action, selected())
      end
    end
  end

  picker = require("telescope.pickers").new(live and live_options(live) or {}, {
    default_text = spec.query and text.query(spec),
    prompt_title = text.line(spec.title),
    results_title = hints ~= "" and hints or nil,
    finder = require("telescope.finders").new_table({ results = spec.items, entry_maker = entry_for }),
    sorter = require("telescope.config").values.generic_sorter({}),
    previewer = previewer_for(modal, spec),
    -- `:Telescope resume` would bring back a picker whose callback has already been called.
    cache_picker = false,
    tiebreak = function()
      return false
    end,
    attach_mappings = function(_, map)
      -- Splits, tabs and the quickfix list all expect entries that are files.
      require("telescope.actions.set").select:replace(handler({ key = "<CR>", label = "open", run = spec.on_choice }))
      map({ "i", "n" }, "<C-q>", actions.nop)
      map({ "i", "n" }, "<M-q>", actions.nop)
      return true
    end,
  })
  picker:find()

  local buf = picker.prompt_bufnr
  modal:hold_focus()
  modal:on_close(function()
    if vim.api.nvim_buf_is_valid(buf) then
      actions.close(buf)
    end
  end)
  -- `nowait` wins over Telescope's longer mappings, such as <C-r><C-w>, only if it is defined after them.
  for _, action in ipairs(spec.actions or {}) do
    vim.keymap.set({ "i", "n" }, action.key, handler(action), { buffer = buf, nowait = true, desc = action.label })
  end
  if live then
    live:start()
  elseif #spec.items == 0 then
    show_status(picker, spec.empty)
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
