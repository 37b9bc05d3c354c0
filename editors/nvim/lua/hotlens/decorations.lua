-- Renders inlay hints as end-of-line virtual text and hotness as signs, for the visible line ranges.

local M = {}

--- The number of lines prefetched above and below a window, to hide request latency when scrolling.
local PREFETCH_LINE_COUNT = 150

--- By the protocol's `tone`, and `subject` for callee names: the highlight group and its default link.
local HIGHLIGHT_GROUPS = {
  estimated = { name = 'HotlensEstimated', link = 'Comment' },
  cold = { name = 'HotlensCold', link = 'DiagnosticHint' },
  warm = { name = 'HotlensWarm', link = 'DiagnosticInfo' },
  hot = { name = 'HotlensHot', link = 'DiagnosticWarn' },
  hottest = { name = 'HotlensHottest', link = 'DiagnosticError' },
  inlined = { name = 'HotlensInlined', link = 'DiagnosticOk' },
  missed = { name = 'HotlensMissed', link = 'DiagnosticError' },
  subject = { name = 'HotlensSubject', link = 'Comment' },
}

--- The width increases with hotness, so the signs are distinguishable without color.
local SIGN_TEXTS = { warm = '▏', hot = '▍', hottest = '▊' }

--- Lower than the priority of diagnostic and version control signs.
local SIGN_PRIORITY = 1

M.is_heat_enabled = true

---@class hotlens.BufferState
---@field client vim.lsp.Client
---@field generation integer Incremented whenever pending responses become stale.
---@field rendered_generations table<integer, integer> By namespace, the generation of its extmarks.
---@field requested_ranges [integer, integer][] The line ranges requested in this generation.

---@type table<integer, hotlens.BufferState>
local buffer_states = {}

--- Orders the frequency, time and branch hints first, then the hints of each call after its callee's name.
---@param hints lsp.InlayHint[] The hints of one line.
---@return [string, string][]
local function build_virtual_text(hints)
  local line_chunks = {}
  local call_chunks = {}
  local previous_call_key = nil
  for _, hint in ipairs(hints) do
    local data = hint.data
    local label = type(hint.label) == 'string' and hint.label or hint.label[1].value
    local chunk = { ' ' .. label, HIGHLIGHT_GROUPS[data.tone].name }
    if data.kind ~= 'call' and data.kind ~= 'inlining' then
      vim.list_extend(line_chunks, { { ' ' }, chunk })
    else
      local callee_text = type(data.subject) == 'string' and ' ' .. data.subject or ''
      local call_key = hint.position.character .. callee_text
      if call_key ~= previous_call_key then
        previous_call_key = call_key
        table.insert(call_chunks, { ' ' .. callee_text, HIGHLIGHT_GROUPS.subject.name })
      end
      table.insert(call_chunks, chunk)
    end
  end
  return vim.list_extend(line_chunks, call_chunks)
end

---@alias hotlens.Extmarks table<integer, vim.api.keyset.set_extmark> By zero-based line number.

---@param hints lsp.InlayHint[]
---@return hotlens.Extmarks
local function build_hint_extmarks(hints)
  local hints_by_line = {}
  for _, hint in ipairs(hints) do
    local line = hint.position.line
    hints_by_line[line] = hints_by_line[line] or {}
    table.insert(hints_by_line[line], hint)
  end
  return vim.tbl_map(function(line_hints)
    return { virt_text = build_virtual_text(line_hints), virt_text_pos = 'eol', hl_mode = 'combine' }
  end, hints_by_line)
end

---@param ranges { line: integer, lines: integer, tone: string }[]
---@return hotlens.Extmarks
local function build_heat_extmarks(ranges)
  if not M.is_heat_enabled then
    return {}
  end
  local extmarks = {}
  for _, range in ipairs(ranges) do
    local sign = {
      sign_text = SIGN_TEXTS[range.tone],
      sign_hl_group = HIGHLIGHT_GROUPS[range.tone].name .. 'Sign',
      priority = SIGN_PRIORITY,
    }
    for line = range.line, range.line + range.lines - 1 do
      extmarks[line] = sign
    end
  end
  return extmarks
end

---@type { method: string, build_extmarks: (fun(result: table): hotlens.Extmarks), namespace: integer }[]
local layers = {
  {
    method = 'textDocument/inlayHint',
    build_extmarks = build_hint_extmarks,
    namespace = vim.api.nvim_create_namespace('hotlens'),
  },
  {
    method = 'hotlens/heat',
    build_extmarks = build_heat_extmarks,
    namespace = vim.api.nvim_create_namespace('hotlens.heat'),
  },
}

---@param buffer integer
---@param namespace integer
---@param start_line integer
---@param end_line integer Exclusive.
---@param extmarks hotlens.Extmarks
local function replace_extmarks(buffer, namespace, start_line, end_line, extmarks)
  local state = buffer_states[buffer]
  if state.rendered_generations[namespace] ~= state.generation then
    state.rendered_generations[namespace] = state.generation
    vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  end
  vim.api.nvim_buf_clear_namespace(buffer, namespace, start_line, end_line)
  for line, extmark in pairs(extmarks) do
    if line < end_line then
      -- Otherwise the extmark of a deleted line moves to the next line until the server responds.
      extmark.invalidate = true
      vim.api.nvim_buf_set_extmark(buffer, namespace, line, 0, extmark)
    end
  end
end

--- Requests and renders each layer for the lines of `window`, unless they were already requested.
---@param buffer integer
---@param window integer
local function update_window(buffer, window)
  local state = buffer_states[buffer]
  local visible_start = vim.fn.line('w0', window) - 1
  local visible_end = vim.fn.line('w$', window)
  for _, range in ipairs(state.requested_ranges) do
    if range[1] <= visible_start and visible_end <= range[2] then
      return
    end
  end
  local start_line = math.max(visible_start - PREFETCH_LINE_COUNT, 0)
  local end_line = math.min(visible_end + PREFETCH_LINE_COUNT, vim.api.nvim_buf_line_count(buffer))
  table.insert(state.requested_ranges, { start_line, end_line })

  local generation = state.generation
  local changedtick = vim.b[buffer].changedtick
  local params = {
    textDocument = vim.lsp.util.make_text_document_params(buffer),
    range = { start = { line = start_line, character = 0 }, ['end'] = { line = end_line, character = 0 } },
  }
  for _, layer in ipairs(layers) do
    state.client:request(layer.method, params, function(_, result)
      local is_current = buffer_states[buffer] == state and state.generation == generation
      if result and is_current and vim.b[buffer].changedtick == changedtick then
        replace_extmarks(buffer, layer.namespace, start_line, end_line, layer.build_extmarks(result))
      end
    end, buffer)
  end
end

local function update_visible_windows()
  for _, window in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
    local buffer = vim.api.nvim_win_get_buf(window)
    if buffer_states[buffer] then
      update_window(buffer, window)
    end
  end
end

---@param state hotlens.BufferState
local function invalidate_requests(state)
  state.generation = state.generation + 1
  state.requested_ranges = {}
end

---@param buffer integer
local function detach_buffer(buffer)
  buffer_states[buffer] = nil
  if vim.api.nvim_buf_is_valid(buffer) then
    for _, layer in ipairs(layers) do
      vim.api.nvim_buf_clear_namespace(buffer, layer.namespace, 0, -1)
    end
  end
end

--- Updates visible buffers immediately, and hidden buffers when they are next displayed.
function M.refresh_buffers()
  for _, state in pairs(buffer_states) do
    invalidate_requests(state)
  end
  update_visible_windows()
end

---@param client vim.lsp.Client
---@param buffer integer
function M.attach_buffer(client, buffer)
  local state = { client = client, generation = 0, rendered_generations = {}, requested_ranges = {} }
  buffer_states[buffer] = state
  local function on_change()
    if buffer_states[buffer] ~= state then
      return true
    end
    invalidate_requests(state)
    vim.schedule(update_visible_windows)
  end
  vim.api.nvim_buf_attach(buffer, false, {
    on_lines = on_change,
    on_changedtick = on_change,
    on_reload = on_change,
  })
  update_visible_windows()
end

---@param client_id integer
function M.detach_client(client_id)
  for buffer, state in pairs(buffer_states) do
    if state.client.id == client_id then
      detach_buffer(buffer)
    end
  end
end

function M.setup()
  for style, group in pairs(HIGHLIGHT_GROUPS) do
    vim.api.nvim_set_hl(0, group.name, { link = group.link, default = true })
    if SIGN_TEXTS[style] then
      local sign_link = group.link:gsub('^Diagnostic', 'DiagnosticSign')
      vim.api.nvim_set_hl(0, group.name .. 'Sign', { link = sign_link, default = true })
    end
  end
  local augroup = vim.api.nvim_create_augroup('hotlens', {})
  vim.api.nvim_create_autocmd({ 'BufWinEnter', 'TabEnter', 'WinScrolled' }, {
    group = augroup,
    callback = vim.schedule_wrap(update_visible_windows),
  })
  vim.api.nvim_create_autocmd('LspDetach', {
    group = augroup,
    callback = function(event)
      local state = buffer_states[event.buf]
      if state and state.client.id == event.data.client_id then
        detach_buffer(event.buf)
      end
    end,
  })
end

return M
