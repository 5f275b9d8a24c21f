-- :Lca paste. The host reads the clipboard, so the editor never waits for it.
local M = {}

---Attach the clipboard's image to the next message.
---@param chat lca.Chat
function M.paste_image(chat)
  chat:show()
  chat:call("paste_image", {})
end

return M
