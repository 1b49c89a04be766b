-- Opens a file with the set-up that we ship, takes the quick fix of its first diagnostic, and prints what it saw.
vim.g.lanewise_command = arg[1]
vim.cmd("filetype on")
dofile(arg[2])
vim.cmd.edit(vim.fn.fnameescape(arg[3]))

assert(vim.wait(90000, function() return #vim.diagnostic.get(0) > 0 end), "no diagnostic came")
local first = vim.diagnostic.get(0)[1]
local marked = vim.api.nvim_buf_get_text(0, first.lnum, first.col, first.end_lnum, first.end_col, {})[1]
vim.api.nvim_win_set_cursor(0, { first.lnum + 1, first.col })
vim.lsp.buf.code_action({ apply = true, context = { only = { "quickfix" } } })
assert(vim.wait(90000, function() return vim.bo.modified and #vim.diagnostic.get(0) == 0 end), "it was not mended")
vim.cmd("silent write")

local encoding = vim.lsp.get_clients()[1].offset_encoding
io.write(vim.json.encode({ filetype = vim.bo.filetype, encoding = encoding, code = first.code, marked = marked }))
