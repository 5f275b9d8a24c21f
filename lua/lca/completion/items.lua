-- What can be typed at a place in the input, as LSP completion items.
local M = {}

---@class lca.Skill
---@field name string
---@field description string
---@field text string
---@field problem string

---@class lca.completion.Candidate
---@field label string
---@field text string Ends in a space unless there is more to choose.
---@field kind string
---@field detail string

---@class lca.completion.Place
---@field row integer From 0.
---@field before string The line up to the cursor.
---@field after string

M.GO_ON = "lca.complete"

-- None is a function's, after which the menus would add parentheses.
local KINDS = { kind = 14, command = 14, file = 17, folder = 19, symbol = 18, resource = 18 }
local DETAIL_WIDTH = 50
local LONGEST_LINE = 1000
local RETRY_MS = 150

---@type lca.Skill[]? While a command is being typed.
local commands

---@param name string
---@return lca.completion.Candidate[]
function M.commands(name)
  local fitting = name == "" and commands or vim.fn.matchfuzzy(commands or {}, name:lower(), { key = "name" })
  local candidates = {}
  for _, skill in ipairs(fitting) do
    local label = "/" .. skill.name
    local position = skill.name:lower() == name:lower() and 1 or #candidates + 1
    table.insert(
      candidates,
      position,
      { label = label, text = label .. " ", kind = "command", detail = skill.description }
    )
  end
  return candidates
end

function M.forget()
  commands = nil
end

---@param place lca.completion.Place
---@param typed string
---@param candidates lca.completion.Candidate[]
---@return lsp.CompletionItem[]
local function items_of(place, typed, candidates)
  local items = {}
  for index, candidate in ipairs(candidates) do
    local detail = vim.fn.strcharpart(candidate.detail, 0, DETAIL_WIDTH)
    -- A plugin that pairs brackets has closed the reference already.
    local closed = vim.startswith(place.after, ")") and vim.endswith(candidate.text, ") ") and not typed:find("^@")
    items[index] = {
      label = candidate.label,
      kind = KINDS[candidate.kind],
      labelDetails = { description = detail },
      -- The matching and the order are the core's, and no menu is to drop what it has found.
      filterText = typed .. candidate.label,
      sortText = ("%04d"):format(index),
      score_offset = 100, -- blink.cmp would list the folders of / above the commands.
      textEdit = {
        newText = candidate.text,
        range = {
          start = { line = place.row, character = #place.before - #typed },
          ["end"] = { line = place.row, character = #place.before + (closed and 1 or 0) },
        },
      },
      command = not candidate.text:find(" $") and { title = "Go on", command = M.GO_ON } or nil,
      data = { lca = { start = #place.before - #typed, typed = typed, text = candidate.text, closed = closed } },
    }
  end
  return items
end

---@param buf integer
---@param row integer From 0, as is `column`.
---@param column integer
---@return lca.completion.Place
function M.place(buf, row, column)
  local line = vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1] or ""
  return { row = row, before = line:sub(1, column), after = line:sub(column + 1) }
end

---@param place lca.completion.Place
---@param wanted fun(): boolean Whether anyone still waits for the answer.
---@param callback fun(items: lsp.CompletionItem[])
function M.at(place, wanted, callback)
  local name = place.row == 0 and place.before:match("^/([^%s/]*)$")
  if name and commands and name ~= "" then
    return callback(items_of(place, place.before, M.commands(name)))
  elseif name then
    return require("lca.commands.skills").list(function(skills)
      commands = skills
      callback(items_of(place, place.before, M.commands(name)))
    end)
  end
  local line = place.before:sub(-LONGEST_LINE)
  if not line:find("@", 1, true) then
    return callback({})
  end
  -- A failure is left for the message to report, not for each key.
  require("lca.chat").get():call("complete", { line = line }, function(found)
    if found and found.partial and #found.candidates == 0 and wanted() then
      vim.defer_fn(function()
        M.at(place, wanted, callback)
      end, RETRY_MS)
    else
      callback(found and items_of(place, found.typed, found.candidates) or {})
    end
  end)
end

return M
