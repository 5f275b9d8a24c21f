-- Runs code in Normal mode without waiting for it.
--
-- `:stopinsert` only takes effect later, and undoes a `:startinsert` made in between. `vim.schedule` would let keys
-- that were typed ahead run first, as Normal mode commands. So the request goes at the head of the typeahead.

local M = {}

local KEYS = [[<C-\><C-n><Cmd>lua require("lca.picker.normal_mode")._resume()<CR>]]

---@type fun()[]
local waiting = {}

---@type integer?
local retry

local function feed()
  vim.api.nvim_feedkeys(vim.keycode(KEYS), "in", false)
end

---Run `task` after the current command and after earlier tasks. This is safe in an autocommand.
---@param task fun()
function M.schedule(task)
  table.insert(waiting, task)
  if not retry then
    -- An error or an interrupt discards the typeahead.
    retry = vim.api.nvim_create_autocmd("SafeState", { callback = feed })
    feed()
  end
end

---Run `task` at once if that is possible, and otherwise schedule it.
---@param task fun()
function M.run(task)
  if #waiting == 0 and vim.api.nvim_get_mode().mode == "n" then
    task()
  else
    M.schedule(task)
  end
end

function M._resume()
  local task = table.remove(waiting, 1)
  if #waiting > 0 then
    feed()
  elseif retry then
    vim.api.nvim_del_autocmd(retry)
    retry = nil
  end
  if task then
    task()
  end
end

return M
