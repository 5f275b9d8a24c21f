-- All that can follow a slash: commands, skills and the prompts of MCP servers.
local M = {}

---@param callback fun(skills: lca.Skill[])
---@param patient boolean? Whether to wait for servers that are still connecting.
function M.list(callback, patient)
  local chat = require("lca.chat").get()
  chat:request("commands", { patient = patient == true }, callback)
end

---The chosen skill goes in front of the draft, so that words can be added before it is sent.
function M.pick()
  M.list(function(skills)
    require("lca.picker").pick({
      title = "Skills",
      items = vim.tbl_map(
        function(skill)
          return {
            text = "/" .. skill.name,
            detail = skill.problem ~= "" and "unusable" or skill.description,
            value = skill,
          }
        end,
        vim.tbl_filter(function(skill)
          return skill.source ~= "command"
        end, skills)
      ),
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
