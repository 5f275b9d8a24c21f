-- The space that a panel takes from the other windows of its tab page, and gives back when it closes.
local sizes = require("lca.ui.sizes")

---@class lca.Space
---@field private tab integer
---@field private before lca.Sizes The other windows, as they are to be without the panel.
---@field private after lca.Sizes The other windows, as the panel left them. Any difference is the user's doing.
---@field private windows integer[]
---@field private group? integer
---@field private closing? lca.Sizes The sizes to give back, from when the first of the windows began to close.
---@field private windows_at_close integer[] All windows of the tab page at that moment.
local Space = {}
Space.__index = Space

local AXES = { "width", "height" }

---@type table<lca.Space, true> Those whose windows are closing, until they have given their space back.
local closing_spaces = {}

---Measure the tab page. Call it before the panel's windows open.
---@param tab integer
---@return lca.Space
function Space.new(tab)
  -- A report that replaces another opens before the scheduled work of the first has run.
  for space in pairs(closing_spaces) do
    space:give_back()
  end
  local before = sizes.capture(tab)
  return setmetatable({ tab = tab, before = before, after = before, windows = {} }, Space)
end

---@private
---@param all lca.Sizes
---@return lca.Sizes
function Space:others(all)
  local others = vim.deepcopy(all)
  for _, win in ipairs(self.windows) do
    others.width[win] = nil
    others.height[win] = nil
  end
  return others
end

---Return the other windows' sizes from before, or their present sizes if the user has changed them since.
---@private
---@return lca.Sizes
function Space:proportions()
  local proportions = self:others(sizes.capture(self.tab))
  for _, axis in ipairs(AXES) do
    if sizes.agree(self.after, proportions, axis) then
      proportions[axis] = vim.deepcopy(self.before[axis])
    end
  end
  return proportions
end

---@private
---@param own lca.Sizes
function Space:arrange(own)
  sizes.arrange(self.tab, vim.tbl_deep_extend("force", self.before, own))
  self.after = self:others(sizes.capture(self.tab))
end

---Give the panel's windows their sizes, and shrink the others in proportion.
---@param windows integer[] They have 'winfixwidth' or 'winfixheight'.
---@param own lca.Sizes
function Space:take(windows, own)
  self.windows = windows
  self:arrange(own)
  self.group = vim.api.nvim_create_augroup("lca.space." .. windows[1], {})
  local function give_back()
    self:give_back()
  end
  vim.api.nvim_create_autocmd("WinClosed", {
    group = self.group,
    pattern = vim.tbl_map(tostring, windows),
    callback = function()
      self:prepare_to_close()
      vim.schedule(give_back)
    end,
  })
  -- This comes before the screen is drawn, and so avoids a flicker.
  vim.api.nvim_create_autocmd("WinResized", { group = self.group, callback = give_back })
end

---@param own lca.Sizes The new sizes of the panel's windows.
function Space:resize(own)
  self.before = self:proportions()
  self:arrange(own)
end

---Record that the other windows have changed only because the panel or the screen did.
---@param previous lca.Sizes The sizes just before that.
function Space:follow(previous)
  local after = {}
  for _, axis in ipairs(AXES) do
    local is_untouched = sizes.agree(self.after, previous, axis)
    after[axis] = is_untouched and self:others(sizes.capture(self.tab))[axis] or self.after[axis]
  end
  self.after = after
end

---Choose the sizes to give back, before Neovim hands the space to a neighbour.
function Space:prepare_to_close()
  if not self.closing and vim.api.nvim_tabpage_is_valid(self.tab) then
    closing_spaces[self] = true
    self.closing = self:proportions()
    self.windows_at_close = sizes.windows(sizes.tree(self.tab))
  end
end

---Resize the other windows, if all of the panel's windows have closed.
function Space:give_back()
  if not self.group or vim.iter(self.windows):any(vim.api.nvim_win_is_valid) then
    return
  end
  self:forget()
  if not self.closing or not vim.api.nvim_tabpage_is_valid(self.tab) then
    return
  end
  -- With a new window, the command that closed the panel has made a layout of its own.
  local has_new_window = vim.iter(sizes.windows(sizes.tree(self.tab))):any(function(win)
    return not vim.list_contains(self.windows_at_close, win)
  end)
  if not has_new_window then
    sizes.arrange(self.tab, self.closing)
  end
end

---Stop watching the panel's windows.
function Space:forget()
  closing_spaces[self] = nil
  if self.group then
    vim.api.nvim_del_augroup_by_id(self.group)
    self.group = nil
  end
end

return Space
