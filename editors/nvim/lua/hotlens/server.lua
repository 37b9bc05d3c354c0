-- Manages the LSP clients, and sends requests to the current buffer's server.

local M = {}

M.CLIENT_NAME = 'hotlens'

---@class hotlens.Status
---@field label string
---@field summary string
---@field jobsLeft integer
---@field profile? table
---@field time? table
---@field needsTrust boolean
---@field hints table<string, boolean>
---@field problems string[]
---@field omissions? string[] Messages that describe which data is missing, and why.

--- The latest status of each running server.
---@type table<integer, hotlens.Status>
M.status_by_client_id = {}

---@param message string
function M.report_error(message)
  vim.notify('Hotlens: ' .. message, vim.log.levels.ERROR)
end

--- Returns why a result may be empty, or nil if the data is complete.
---@param client vim.lsp.Client
---@param omissions? string[] The result's omissions, which take precedence over those of the status.
---@return string?
function M.describe_missing_data(client, omissions)
  local status = M.status_by_client_id[client.id] or {}
  omissions = omissions or status.omissions or {}
  if #omissions > 0 then
    return table.concat(omissions, ' ')
  end
  if status.jobsLeft ~= 0 then
    return 'The analysis is still running.'
  end
  return nil
end

--- Returns the current buffer's client. For a buffer without one, such as the quickfix list, falls back
--- to the previous window's client, and then to the only running client.
---@return vim.lsp.Client?
function M.get_current_client()
  for _, buffer in ipairs({ 0, vim.fn.winbufnr(vim.fn.winnr('#')) }) do
    local client = vim.lsp.get_clients({ bufnr = buffer, name = M.CLIENT_NAME })[1]
    if client then
      return client
    end
  end
  local clients = vim.lsp.get_clients({ name = M.CLIENT_NAME })
  return #clients == 1 and clients[1] or nil
end

--- Calls `callback` with the current client, or reports an error if there is none.
---@param callback fun(client: vim.lsp.Client)
function M.run_with_client(callback)
  local client = M.get_current_client()
  if not client then
    return M.report_error('no server is attached to this buffer.')
  end
  callback(client)
end

---@param method string
---@param params? table
---@param on_result? fun(result: any, client: vim.lsp.Client)
function M.send_request(method, params, on_result)
  M.run_with_client(function(client)
    client:request(method, params, function(response_error, result)
      if response_error then
        M.report_error(response_error.message)
      elseif on_result then
        on_result(result, client)
      end
    end)
  end)
end

--- Adds the cursor position to `params` and sends the request. Reports `empty_message` for a null result.
---@param method string
---@param params table
---@param empty_message string
---@param on_result fun(result: any, client: vim.lsp.Client)
function M.send_request_at_cursor(method, params, empty_message, on_result)
  M.run_with_client(function(client)
    local position_params = vim.lsp.util.make_position_params(0, client.offset_encoding)
    M.send_request(method, vim.tbl_extend('error', position_params, params), function(result)
      if not result then
        return M.report_error(M.describe_missing_data(client) or empty_message)
      end
      on_result(result, client)
    end)
  end)
end

---@param command string
---@param arguments any[]
---@param on_result? fun(result: any)
function M.execute_command(command, arguments, on_result)
  M.send_request('workspace/executeCommand', { command = command, arguments = arguments }, on_result)
end

--- Attaches a client to each loaded source buffer, and starts one for each root that has none.
function M.start_clients()
  local config = vim.lsp.config[M.CLIENT_NAME]
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local is_source = vim.list_contains(config.filetypes, vim.bo[buffer].filetype)
    if is_source and vim.api.nvim_buf_is_loaded(buffer) then
      config.root_dir(buffer, function(root)
        local function can_reuse_client(client)
          return client.name == M.CLIENT_NAME and client.root_dir == root and not client:is_stopped()
        end
        local project_config = vim.tbl_extend('force', config, { root_dir = root })
        vim.lsp.start(project_config, { bufnr = buffer, reuse_client = can_reuse_client })
      end)
    end
  end
end

function M.restart_clients()
  for _, client in ipairs(vim.lsp.get_clients({ name = M.CLIENT_NAME })) do
    client:stop()
  end
  M.start_clients()
end

return M
