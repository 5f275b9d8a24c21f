-- Notifications that never stop the editor at a "Press ENTER" prompt.
local M = {}

---@param text string
---@param level integer
---@param seen boolean?
local function notify(text, level, seen)
  vim.schedule(function()
    text = "LCA: " .. text:gsub("%c+", " ")
    -- A notification plugin has room for all of it. Neovim's own has one line.
    if debug.getinfo(vim.notify, "S").source:find("vim[/\\][%w_/\\]*editor") then
      text = text:gsub("https?://%S+ answered", "the server answered")
      local room = vim.v.echospace - 1
      if vim.fn.strdisplaywidth(text) > room then
        text = vim.fn.printf("%." .. math.max(room - 1, 0) .. "S", text) .. "…"
      end
      -- For a real error in Insert mode, Neovim takes no keys and draws nothing for a second, so that it can be read.
      if seen then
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
---@param seen boolean? It is on the screen already.
function M.failure(failure, seen)
  notify(vim.trim(failure.message .. " " .. (failure.hint or "")), vim.log.levels.ERROR, seen)
end

return M
