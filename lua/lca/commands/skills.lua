-- Everything that can follow a slash: commands, skills and the prompts of MCP servers.
local M = {}

---@param callback fun(skills: lca.Skill[])
---@param wait_for_servers boolean? Whether to wait for servers that are still connecting.
function M.list(callback, wait_for_servers)
  local chat = require("lca.chat").get()
  chat:request("list_commands", { wait = wait_for_servers == true }, callback)
end

---@param skill lca.Skill
---@return lca.picker.Item
local function skill_item(skill)
  return { text = "/" .. skill.name, detail = skill.problem ~= "" and "unusable" or skill.description, value = skill }
end

---Pick a skill, and put it in front of the draft, so that the user can add text before sending it.
function M.pick()
  M.list(function(entries)
    local skills = vim.tbl_filter(function(entry)
      return entry.source ~= "command"
    end, entries)
    require("lca.picker").pick({
      title = "Skills",
      items = vim.tbl_map(skill_item, skills),
      preview = function(item, show)
        local skill = item.value
        show(vim.split(skill.problem ~= "" and skill.problem or skill.text, "\n", { plain = true }), "markdown")
      end,
      on_choice = function(item)
        local chat = require("lca.chat").get()
        chat:show()
        chat.input:set(item.text .. " " .. chat.input:text():gsub("^/[^%s/]*$", ""))
        chat:focus()
      end,
    })
  end, true)
end

return M
