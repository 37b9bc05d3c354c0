-- Plugin managers add the repository root to 'runtimepath'. This forwards to editors/nvim.

local repository_root = vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':p:h:h:h')
local plugin_directory = repository_root .. '/editors/nvim'
vim.opt.runtimepath:append(plugin_directory)
return dofile(plugin_directory .. '/lua/hotlens/init.lua')
