-- Notifications that never stop the editor at a "Press ENTER" prompt.
local M = {}

---@type lca.Failure? The one that is about to be shown.
local pending_failure

---Tell whether `vim.notify` is still Neovim's, which has only one line. A plugin has space for the whole text.
---@return boolean
local function is_builtin_notify()
  return debug.getinfo(vim.notify, "S").source:find("vim[/\\][%w_/\\]*editor") ~= nil
end

---@param text string
---@param level integer
---@param options { short_text: string?, already_shown: boolean? }? `short_text` is used where there is only one line.
local function notify(text, level, options)
  options = options or {}
  vim.schedule(function()
    local has_one_line = is_builtin_notify()
    local chosen = has_one_line and options.short_text or text
    text = "LCA: " .. chosen:gsub("%c+", " ")
    if has_one_line then
      local width = vim.v.echospace - 1
      if vim.fn.strdisplaywidth(text) > width then
        text = vim.fn.printf("%." .. math.max(width - 1, 0) .. "S", text) .. "…"
      end
      -- After a real error in Insert mode, Neovim pauses for a second. A plain echo avoids that.
      if options.already_shown then
        vim.api.nvim_echo({ { text, "ErrorMsg" } }, true, {})
        return
      end
    end
    vim.notify(text, level, { title = "LCA" })
  end)
end

---Shorten a server's failure that begins with its URL, so that one line has room for the cause.
---@param text string
---@return string
function M.without_server_url(text)
  return (text:gsub("^https?://%S+", "the server"))
end

---@param text string
function M.info(text)
  notify(text, vim.log.levels.INFO)
end

---@param text string
---@param short_text string? Used instead where there is only one line.
function M.warn(text, short_text)
  notify(text, vim.log.levels.WARN, { short_text = short_text })
end

---@param failure lca.Failure
---@param already_shown boolean? Whether the chat on the screen shows it too.
function M.failure(failure, already_shown)
  -- When the host dies, every chat and every inline edit gets the same failure.
  if failure == pending_failure then
    return
  end
  pending_failure = failure
  vim.schedule(function()
    pending_failure = nil
  end)
  local text = vim.trim(failure.message .. " " .. (failure.hint or ""))
  local short_text = failure.server and M.without_server_url(text) or nil
  notify(text, vim.log.levels.ERROR, { short_text = short_text, already_shown = already_shown })
end

return M
