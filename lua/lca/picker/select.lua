-- The picker through `vim.ui.select` and `vim.ui.input`, which have no keys and no preview.

local normal_mode = require("lca.picker.normal_mode")
local text = require("lca.picker.text")

local M = {}

---@class lca.picker.Option
---@field label string
---@field run fun()

---Wrap a callback for `vim.ui`, whose replacements may answer twice, in Insert mode, or from their own window.
---@param callback fun(answer: any)
---@return fun(answer: any)
local function answer_once(callback)
  local origin = vim.api.nvim_get_current_win()
  local answered = false
  return function(answer)
    if answered then
      return
    end
    answered = true
    normal_mode.run(function()
      if vim.api.nvim_win_is_valid(origin) then
        vim.api.nvim_set_current_win(origin)
      end
      callback(answer)
    end)
  end
end

---@param title string
---@param options lca.picker.Option[]
---@param on_cancel? fun()
local function show_options(title, options, on_cancel)
  local function label(option)
    return text.line(option.label)
  end
  local on_answer = answer_once(function(option)
    if option then
      option.run()
    elseif on_cancel then
      on_cancel()
    end
  end)
  if #options == 0 then
    vim.notify(text.line(title))
    return on_answer(nil)
  end
  vim.ui.select(options, { prompt = text.line(title), format_item = label, kind = "lca" }, on_answer)
end

---@param label string
---@param run fun(item: lca.picker.Item?)
---@param item? lca.picker.Item
---@return lca.picker.Option
local function option(label, run, item)
  return {
    label = label,
    run = function()
      run(item)
    end,
  }
end

---@param spec lca.picker.Spec
function M.pick(spec)
  local function choose(item)
    local options = { option("open", spec.on_choice, item) }
    for _, action in ipairs(spec.actions or {}) do
      if not action.global then
        table.insert(options, option(action.label, action.run, item))
      end
    end
    if #options == 1 then
      spec.on_choice(item)
    else
      show_options(item.text, options, spec.on_cancel)
    end
  end

  local options = vim.tbl_map(function(item)
    return option(item.detail and ("%s  (%s)"):format(item.text, item.detail) or item.text, choose, item)
  end, spec.items)
  for _, action in ipairs(spec.actions or {}) do
    if action.global then
      table.insert(options, option(("[%s]"):format(action.label), action.run))
    end
  end
  local title = spec.title
  if #spec.items == 0 then
    title = ("%s: %s"):format(spec.title, spec.empty or "nothing to choose from")
  end
  show_options(title, options, spec.on_cancel)
end

---@param spec lca.picker.InputSpec
---@param on_done fun(text: string?)
function M.input(spec, on_done)
  vim.ui.input({ prompt = text.line(spec.title) .. ": ", default = spec.default }, answer_once(on_done))
end

return M
