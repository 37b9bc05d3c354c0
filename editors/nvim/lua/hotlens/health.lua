-- Implements `:checkhealth hotlens`.

local server = require('hotlens.server')

local M = {}

local TIMEOUT_MS = 5000

---@param client vim.lsp.Client
local function check_project(client)
  vim.health.start('Project ' .. client.root_dir)
  local response = client:request_sync('hotlens/doctor', nil, TIMEOUT_MS)
  local status = server.status_by_client_id[client.id]
  if not (response and response.result and status) then
    local message = ('The server returned no `hotlens/doctor` result within %d ms.'):format(TIMEOUT_MS)
    return vim.health.error(message, 'Run `:Hotlens restart`.')
  end
  if status.needsTrust then
    vim.health.warn('The folder is not trusted.', 'Run `:!hotlens trust` in it, then `:Hotlens restart`.')
  else
    vim.health.ok(status.summary)
  end
  for _, problem in ipairs(status.problems) do
    vim.health.warn(problem)
  end
  for _, omission in ipairs(status.omissions or {}) do
    vim.health.warn(omission)
  end
  vim.health.info(vim.trim(response.result))
end

function M.check()
  vim.health.start('Hotlens')
  if vim.fn.has('nvim-0.11') == 0 then
    return vim.health.error('Hotlens requires Neovim 0.11 or later.')
  end
  local options = require('hotlens').options
  if not options then
    return vim.health.error('The plugin is not initialized.', "Call require('hotlens').setup().")
  end
  local executable = vim.fn.exepath(options.cmd[1])
  if executable == '' then
    return vim.health.error(options.cmd[1] .. ' was not found.', 'See `:help hotlens-install`.')
  end
  local version = vim.system({ executable, '--version' }):wait(TIMEOUT_MS).stdout
  vim.health.ok(('%s, at %s'):format(vim.trim(version or ''), executable))

  local clients = vim.lsp.get_clients({ name = server.CLIENT_NAME })
  if #clients == 0 then
    vim.health.info('No server is running. Open a C, C++ or Rust file to start one.')
  end
  vim.iter(clients):each(check_project)
end

return M
