if vim.g.loaded_lca then
  return
end
vim.g.loaded_lca = true

---@param name string
---@param subcommand string? Nil for :Lca itself, whose first word names the subcommand.
---@param nargs string|integer
---@param desc string
local function create_command(name, subcommand, nargs, desc)
  local function run(call)
    if vim.fn.has("nvim-0.11") == 0 then
      return vim.notify("LCA needs Neovim 0.11 or later.", vim.log.levels.ERROR)
    end
    local range = call.range > 0 and { first = call.line1, last = call.line2 } or nil
    local line = subcommand and subcommand .. " " .. call.args or call.args
    require("lca.commands").run(line, range)
  end
  local function complete(lead, line, column)
    local typed = subcommand and ("Lca %s %s"):format(subcommand, lead) or line:sub(1, column)
    return require("lca.commands").complete(typed)
  end
  vim.api.nvim_create_user_command(name, run, {
    nargs = nargs,
    range = not subcommand or nil,
    desc = desc,
    complete = nargs ~= 0 and complete or nil,
  })
end

create_command("Lca", nil, "*", "Run an LCA subcommand")
create_command("LcaChat", "chat", "*", "Open the LCA chat, and send the text if given")
create_command("LcaApprove", "approve", "?", "Approve what LCA proposes")
create_command("LcaDeny", "deny", "*", "Deny what LCA proposes, with a reason for the model")
create_command("LcaStop", "stop", 0, "Stop LCA's turn")
create_command("LcaSessions", "sessions", 0, "Pick a saved LCA chat")
create_command("LcaSkills", "skills", 0, "Pick an LCA skill")

for _, name in ipairs({ "toggle", "approve", "deny", "stop", "new", "retry", "amend", "review", "sessions", "search" }) do
  vim.api.nvim_set_keymap("n", "<Plug>(lca-" .. name .. ")", "<Cmd>Lca " .. name .. "<CR>", { noremap = true })
end

for _, name in ipairs({ "edit", "ask", "add", "fix" }) do
  local plug = "<Plug>(lca-" .. name .. ")"
  vim.api.nvim_set_keymap("n", plug, "<Cmd>Lca " .. name .. "<CR>", { noremap = true })
  vim.api.nvim_set_keymap("x", plug, ":Lca " .. name .. "<CR>", { noremap = true, silent = true })
end

for name, call in pairs({
  accept = "accept()",
  ["accept-line"] = "accept('line')",
  ["accept-word"] = "accept('word')",
  dismiss = "dismiss()",
}) do
  local rhs = "<Cmd>lua require('lca.ghost')." .. call .. "<CR>"
  vim.api.nvim_set_keymap("i", "<Plug>(lca-ghost-" .. name .. ")", rhs, { noremap = true })
end

vim.api.nvim_create_autocmd("InsertEnter", {
  group = vim.api.nvim_create_augroup("lca.ghost.switch", {}),
  desc = "Start LCA's ghost text, if it is on",
  callback = function()
    if vim.fn.has("nvim-0.11") == 1 then
      require("lca.ghost.switch").on_insert_enter()
    end
  end,
})

-- 'autochdir' leaves no trace of the directory that the user chose.
vim.g.lca_chosen_directory = vim.o.autochdir and vim.v.vim_did_enter == 1 and vim.env.PWD or vim.fn.getcwd()
vim.api.nvim_create_autocmd("DirChanged", {
  group = vim.api.nvim_create_augroup("lca.project", {}),
  pattern = { "global", "tabpage" },
  desc = "Remember the project for LCA",
  callback = function(event)
    if not vim.v.event.changed_window then
      vim.g.lca_chosen_directory = event.file
    end
  end,
})

vim.api.nvim_create_autocmd({ "BufFilePre", "SessionLoadPost" }, {
  group = vim.api.nvim_create_augroup("lca.vim_session", {}),
  desc = "Leave LCA's windows out of a restored session",
  callback = function(event)
    if not vim.g.SessionLoad or vim.fn.has("nvim-0.11") == 0 then
      return
    elseif event.event == "BufFilePre" then
      require("lca.ui.vim_session").before_naming()
    else
      require("lca.ui.vim_session").after_load()
    end
  end,
})
