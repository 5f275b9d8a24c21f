-- :Lca export. The host makes the Markdown.
local M = {}

---@param chat lca.Chat
---@param path string
---@param replace boolean
local function write(chat, path, replace)
  chat:request("export", { path = path, replace = replace }, function(written)
    local name = vim.fn.fnamemodify(path, ":~:.")
    if written then
      require("lca.ui.notify").info(("Exported to %s."):format(name))
      local buf = require("lca.editor.buffers").find(path)
      if buf and not vim.bo[buf].modified then
        vim.cmd.checktime(tostring(buf))
      end
    else
      require("lca.picker").confirm(("%s exists. Replace it?"):format(name), "Replace", function(confirmed)
        if confirmed then
          write(chat, path, true)
        end
      end)
    end
  end)
end

---@param chat lca.Chat
---@param name string A file, relative to the working directory. If empty, the text opens in a new buffer.
function M.run(chat, name)
  if name ~= "" then
    local path = vim.fs.normalize((name:gsub("\\ ", " ")), { expand_env = false })
    return write(chat, vim.fs.abspath(path), false)
  end
  chat:request("markdown", {}, function(text)
    local buf = vim.api.nvim_create_buf(true, false)
    vim.bo[buf].modeline = false
    vim.api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(text:gsub("\n$", ""), "\n", { plain = true }))
    vim.bo[buf].modified = false
    chat.windows:go_to_file_window()
    vim.cmd.stopinsert()
    require("lca.editor.files").show_buffer(buf)
    vim.bo[buf].filetype = "markdown"
  end)
end

return M
