-- What a user does in a.recipe. Each step prints what is then on the screen, for neovim.rs to judge.

local function report(step, text)
  io.stdout:write(step .. ": " .. text .. "\n")
end

-- Gives control back to Neovim until a condition holds, so that it handles keys and the server's messages.
local session
local function await(what, condition)
  for _ = 1, 3000 do
    if condition() then
      return
    end
    vim.defer_fn(session, 20)
    coroutine.yield()
  end
  error("gave up waiting for " .. what)
end

local function steps()
  await("a diagnostic", function() return #vim.diagnostic.get(0) > 0 end)
  local found = vim.diagnostic.get(0)[1]
  local marked = vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col)
  report("diagnostic", ("line %d, %s"):format(found.lnum + 1, marked))

  vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
  vim.ui.select = function(actions, _, choose) choose(actions[1]) end
  vim.lsp.buf.code_action()
  await("the fix", function() return #vim.diagnostic.get(0) == 0 end)
  report("fixed", vim.api.nvim_get_current_line())

  vim.fn.append(found.lnum + 1, "  env.B = '中文😀'; flags.watchdog-ti")
  vim.api.nvim_win_set_cursor(0, { found.lnum + 2, 0 })
  vim.api.nvim_input("A<C-x><C-o>")
  await("the completion", function() return not vim.api.nvim_get_current_line():find("ti$") end)
  vim.api.nvim_input("<Esc>")
  await("normal mode", function() return vim.fn.mode() == "n" end)
  report("completed", vim.api.nvim_get_current_line())

  vim.fn.search("h200-sglang", "w")
  vim.lsp.buf.definition()
  await("the jump", function() return vim.fn.expand("%:t") ~= "a.recipe" end)
  report("jumped", vim.fn.expand("%:t") .. ", " .. vim.api.nvim_get_current_line())
  vim.cmd("qall!")
end

local thread = coroutine.create(steps)
session = function()
  local ok, fault = coroutine.resume(thread)
  if not ok then
    report("failed", fault)
    vim.cmd("cquit!")
  end
end
vim.schedule(session)
