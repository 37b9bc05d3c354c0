-- Implements the subcommands that do not populate the quickfix list.

local decorations = require('hotlens.decorations')
local quickfix = require('hotlens.quickfix')
local server = require('hotlens.server')

local M = {}

---@param text string
---@param filetype string
---@param title string
local function open_floating_window(text, filetype, title)
  local lines = vim.split(vim.trim(text), '\n')
  local window_options = { border = 'rounded', title = (' %s '):format(title) }
  local _, window = vim.lsp.util.open_floating_preview(lines, filetype, window_options)
  vim.api.nvim_set_current_win(window)
end

---@param backwards boolean
function M.jump_to_hot_spot(backwards)
  local params = { backwards = backwards }
  local empty_message = 'no hot spot was found in any profile.'
  server.send_request_at_cursor('hotlens/nextHotSpot', params, empty_message, function(location, client)
    vim.lsp.util.show_document(location, client.offset_encoding)
  end)
end

--- Runs the what-if build of `command`, and shows the result in a focused floating window.
---@param command { arguments: table[] } The command of a code action.
function M.execute_what_if(command)
  -- Without a redraw, a message below the code action menu triggers the hit-enter prompt.
  vim.cmd.redraw()
  vim.notify('Hotlens: running the what-if build…')
  local request = vim.tbl_extend('force', command.arguments[1], { quiet = true })
  server.execute_command('hotlens.whatIf', { request }, function(result)
    open_floating_window(result.markdown, 'markdown', 'What if')
    vim.api.nvim_echo({}, false, {})
  end)
end

--- Runs a what-if build for the call under the cursor (`inline`) or the current file (`profile`).
---@param kind 'inline'|'profile'
function M.run_what_if(kind)
  if kind == 'profile' then
    local request = { kind = kind, path = vim.api.nvim_buf_get_name(0) }
    return M.execute_what_if({ arguments = { request } })
  end
  server.run_with_client(function(client)
    local params = vim.lsp.util.make_range_params(0, client.offset_encoding)
    params.context = { diagnostics = {} }
    server.send_request('textDocument/codeAction', params, function(code_actions)
      local force_inline_action = vim.iter(code_actions or {}):find(function(action)
        return vim.tbl_get(action, 'command', 'arguments', 1, 'kind') == kind
      end)
      if not force_inline_action then
        return server.report_error('no call under the cursor can be forced inline.')
      end
      M.execute_what_if(force_inline_action.command)
    end)
  end)
end

---@param kind string A hint kind, or `heat`.
function M.toggle_decoration(kind)
  if kind == 'heat' then
    decorations.is_heat_enabled = not decorations.is_heat_enabled
    return decorations.refresh_buffers()
  end
  -- The effective value depends on hotlens.toml, which only the server reads.
  server.send_request('hotlens/status', nil, function(status, client)
    local changed_settings = { hotlens = { hints = { [kind] = not status.hints[kind] } } }
    client.settings = vim.tbl_deep_extend('force', client.settings, changed_settings)
    client:notify('workspace/didChangeConfiguration', { settings = client.settings })
  end)
end

--- Runs `hotlens record` in a terminal, without a shell. The server discovers the new profile.
---@param arguments string[] The arguments of `hotlens record`.
function M.record_profile(arguments)
  server.run_with_client(function(client)
    local command = { client.config.cmd[1], 'record', '--root', client.root_dir }
    vim.list_extend(command, arguments)
    vim.cmd('botright 15new')
    vim.fn.jobstart(command, { term = true })
    vim.cmd('normal! G')
    vim.cmd.wincmd('p')
  end)
end

function M.show_doctor_report()
  server.send_request('hotlens/doctor', nil, function(report)
    open_floating_window(report, 'text', 'Doctor')
  end)
end

--- Opens the DOT source of a graph of the function under the cursor, in a scratch buffer.
---@param kind 'flow'|'inlining'|'calls'
function M.show_graph(kind)
  local params = { kind = kind }
  server.send_request_at_cursor('hotlens/graph', params, quickfix.NO_FUNCTION_MESSAGE, function(graph)
    local buffer = vim.api.nvim_create_buf(false, true)
    vim.api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(vim.trim(graph.dot), '\n'))
    -- The labels quote source lines, which may contain a modeline.
    vim.bo[buffer].modeline = false
    vim.bo[buffer].filetype = 'dot'
    vim.api.nvim_open_win(buffer, true, { vertical = true })
  end)
end

return M
