-- Leaves LCA's windows out of a restored :mksession file. Neovim brings each back as an empty, ordinary buffer.
local buffer_name = require("lca.ui.buffer_name")
local sizes = require("lca.ui.sizes")

local M = {}

local is_scheduled = false

---@return integer[]
local function restored_buffers()
  return vim.tbl_filter(function(buf)
    return buffer_name.is_lca_name(buf) and not buffer_name.is_set(buf)
  end, vim.api.nvim_list_bufs())
end

---@param tab integer
---@return integer[]
local function buffers_in(tab)
  return vim.tbl_map(vim.api.nvim_win_get_buf, vim.tbl_keys(sizes.capture(tab).width))
end

---@param buf integer
---@return boolean
local function is_blank(buf)
  return vim.api.nvim_buf_get_name(buf) == "" and vim.deep_equal(vim.api.nvim_buf_get_lines(buf, 0, 2, false), { "" })
end

---Tell whether the session had no window for this tab page. Without "blank" in 'sessionoptions', a review's is such.
---@param tab integer
---@return boolean
local function has_no_saved_window(tab)
  local buffers = buffers_in(tab)
  return #buffers == 1 and is_blank(buffers[1]) and vim.bo[buffers[1]].bufhidden == "wipe"
end

---Close a tab page that holds nothing: no text, and no directory of its own.
---@param tab integer
local function close_if_empty(tab)
  local number = vim.api.nvim_tabpage_get_number(tab)
  local buffers = buffers_in(tab)
  if number > 1 and vim.iter(buffers):all(is_blank) and vim.fn.getcwd(-1, number) == vim.fn.getcwd(-1, number - 1) then
    vim.cmd.tabclose(tostring(number))
    for _, buf in ipairs(buffers) do
      if vim.api.nvim_buf_is_valid(buf) and #vim.fn.win_findbuf(buf) == 0 then
        vim.api.nvim_buf_delete(buf, { force = true })
      end
    end
  end
end

local function remove_restored()
  is_scheduled = false
  local restored = restored_buffers()
  ---@type table<integer, lca.Sizes> By tab page.
  local affected = {}
  for _, tab in ipairs(vim.api.nvim_list_tabpages()) do
    local has_restored = vim.iter(buffers_in(tab)):any(function(buf)
      return vim.list_contains(restored, buf)
    end)
    if has_restored or has_no_saved_window(tab) then
      affected[tab] = sizes.capture(tab)
    end
  end
  for _, buf in ipairs(restored) do
    for _, win in ipairs(vim.fn.win_findbuf(buf)) do
      -- Deleting the buffer would not close a tab page's last window. Neovim's last window stays in any case.
      pcall(vim.api.nvim_win_close, win, true)
    end
    if vim.api.nvim_buf_is_valid(buf) then
      vim.api.nvim_buf_delete(buf, { force = true })
    end
  end
  for tab, proportions in pairs(affected) do
    if vim.api.nvim_tabpage_is_valid(tab) then
      sizes.arrange(tab, proportions)
      close_if_empty(tab)
    end
  end
  buffer_name.refresh()
end

---Free LCA's names before the session gives one to a buffer. The chat may have it now, or it was in two windows.
function M.before_naming()
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if buffer_name.is_lca_name(buf) then
      buffer_name.release(buf)
    end
  end
end

---Make the restored buffers harmless at once, and remove them when the session's script has ended.
function M.after_load()
  if is_scheduled then
    return -- The event comes once for each buffer.
  end
  is_scheduled = true
  vim.schedule(remove_restored)
  for _, buf in ipairs(restored_buffers()) do
    vim.bo[buf].buftype = "nofile"
    vim.bo[buf].modified = false
  end
end

return M
