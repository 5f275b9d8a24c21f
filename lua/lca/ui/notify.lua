-- Notifications that never stop the editor at a "Press ENTER" prompt.
local M = {}

---Tell whether `vim.notify` is still Neovim's, which has only one line. A plugin has space for the whole text.
---@return boolean
local function is_builtin_notify()
  return debug.getinfo(vim.notify, "S").source:find("vim[/\\][%w_/\\]*editor") ~= nil
end

---@param text string
---@param level integer
---@param already_shown boolean?
local function notify(text, level, already_shown)
  vim.schedule(function()
    text = "LCA: " .. text:gsub("%c+", " ")
    if is_builtin_notify() then
      text = text:gsub("https?://%S+ answered", "the server answered")
      local width = vim.v.echospace - 1
      if vim.fn.strdisplaywidth(text) > width then
        text = vim.fn.printf("%." .. math.max(width - 1, 0) .. "S", text) .. "…"
      end
      -- After a real error in Insert mode, Neovim pauses for a second. A plain echo avoids that.
      if already_shown then
        vim.api.nvim_echo({ { text, "ErrorMsg" } }, true, {})
        return
      end
    end
    vim.notify(text, level, { title = "LCA" })
  end)
end

---@param text string
function M.info(text)
  notify(text, vim.log.levels.INFO)
end

---@param text string
function M.warn(text)
  notify(text, vim.log.levels.WARN)
end

---@param failure lca.Failure
---@param already_shown boolean? Whether the chat on the screen shows it too.
function M.failure(failure, already_shown)
  notify(vim.trim(failure.message .. " " .. (failure.hint or "")), vim.log.levels.ERROR, already_shown)
end

return M
