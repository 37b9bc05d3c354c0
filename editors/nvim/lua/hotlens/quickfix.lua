-- Populates the quickfix list with rankings and call hierarchies, hottest first.

local server = require('hotlens.server')

local M = {}

local MAX_ROW_COUNT = 100

M.NO_FUNCTION_MESSAGE = 'the cursor is not in a function that the build compiles.'

--- The server's position encoding is UTF-8, so its columns are byte offsets like the quickfix list's.
---@param uri string
---@param range lsp.Range
---@param text string
---@return vim.quickfix.entry
local function create_entry(uri, range, text)
  local start = range.start
  return { filename = vim.uri_to_fname(uri), lnum = start.line + 1, col = start.character + 1, text = text }
end

---@param title string
---@param entries vim.quickfix.entry[]
---@param missing_data? string Replaces "none" in the message for empty `entries`.
local function open_list(title, entries, missing_data)
  if #entries == 0 then
    return vim.notify(('Hotlens: %s: %s'):format(title, missing_data or 'none.'))
  end
  vim.fn.setqflist({}, ' ', { title = title, items = entries })
  vim.cmd('botright copen')
end

---@param row { figure: string, label: string, detail: string, location: lsp.Location }
---@return vim.quickfix.entry
local function create_ranking_entry(row)
  local text = row.figure .. '  ' .. row.label
  if row.detail ~= '' then
    text = ('%s  (%s)'):format(text, row.detail)
  end
  return create_entry(row.location.uri, row.location.range, text)
end

---@param kind 'functions'|'lines'|'calls'|'missed'
---@param title string
function M.show_ranking(kind, title)
  server.send_request('hotlens/hotSpots', { limit = MAX_ROW_COUNT }, function(rankings, client)
    local missing_data = server.describe_missing_data(client, rankings.omissions)
    local status = server.status_by_client_id[client.id] or {}
    local has_profile = type(status.profile) == 'table' or type(status.time) == 'table'
    if #rankings.functions == 0 and not has_profile then
      local message = 'no profile is active. Run `:Hotlens doctor` for instructions.'
      return server.report_error(table.concat({ message, missing_data }, ' '))
    end
    open_list(title, vim.tbl_map(create_ranking_entry, rankings[kind]), missing_data)
  end)
end

--- Each entry points to the hottest call site between the two functions.
---@param direction 'callers'|'callees'
function M.show_call_hierarchy(direction)
  local method = direction == 'callers' and 'callHierarchy/incomingCalls' or 'callHierarchy/outgoingCalls'
  local prepare_method = 'textDocument/prepareCallHierarchy'
  server.send_request_at_cursor(prepare_method, {}, M.NO_FUNCTION_MESSAGE, function(items)
    local item = items[1]
    server.send_request(method, { item = item }, function(calls, client)
      local entries = vim.tbl_map(function(call)
        local listed_function = call.from or call.to
        local caller = call.from or item
        local text = listed_function.name .. '  ' .. listed_function.detail
        return create_entry(caller.uri, call.fromRanges[1] or caller.range, text)
      end, calls or {})
      open_list(('The %s of %s'):format(direction, item.name), entries, server.describe_missing_data(client))
    end)
  end)
end

return M
