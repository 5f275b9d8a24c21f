-- Highlights for a few lines, from a string parser. The chat buffer itself has no parser, which would parse the whole
-- chat again for every token.
local M = {}

---@class lca.Span
---@field [1] integer Row, from 0.
---@field [2] integer Column.
---@field [3] integer End row.
---@field [4] integer End column.
---@field group string

local IGNORED = { spell = true, nospell = true, conceal = true, none = true }

---@type table<string, vim.treesitter.Query|false>
local queries = {}

---@param language string
---@return vim.treesitter.Query|false
local function query_for(language)
  if queries[language] == nil then
    local ok, query = pcall(function()
      return vim.treesitter.language.add(language) and vim.treesitter.query.get(language, "highlights")
    end)
    queries[language] = ok and query or false
  end
  return queries[language]
end

---@param filetype string
---@param lines string[]
---@param first integer The rows wanted, from 0. The other lines are context.
---@param stop integer
---@return lca.Span[]? spans Nil if there is no parser for the filetype.
function M.spans(filetype, lines, first, stop)
  local language = vim.treesitter.language.get_lang(filetype) or filetype
  if not query_for(language) then
    return nil
  end
  local text = table.concat(lines, "\n") .. "\n"
  local spans = {}
  -- Finding injections costs more than the rest, and only Markdown needs them.
  local injections = { [language] = "", markdown_inline = "" }
  if language == "markdown" then
    injections.markdown =
      '([(inline) (pipe_table_cell)] @injection.content (#set! injection.language "markdown_inline"))'
  end
  local parser = vim.treesitter.get_string_parser(text, language, { injections = injections })
  parser:parse(true)
  parser:for_each_tree(function(tree, owner)
    local query = query_for(owner:lang())
    if not query then
      return
    end
    for id, node in query:iter_captures(tree:root(), text, first, stop) do
      local name = query.captures[id]
      if not (IGNORED[name] or name:sub(1, 1) == "_") then
        local row, column, end_row, end_column = node:range()
        local group = "@" .. name .. "." .. owner:lang()
        table.insert(spans, { row, column, end_row, end_column, group = group })
      end
    end
  end)
  return spans
end

return M
