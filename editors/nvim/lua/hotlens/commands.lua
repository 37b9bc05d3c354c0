-- Defines `:Hotlens`, its subcommands and their completion.

local actions = require('hotlens.actions')
local quickfix = require('hotlens.quickfix')
local server = require('hotlens.server')

local M = {}

---@class hotlens.Subcommand
---@field handler fun(arguments: string[])
---@field completion? 'files'|string[] File names, or the valid values of the only argument.

---@param argument string `PATH` or `WEIGHT,PATH`.
---@return { path: string, weight: integer }
local function parse_profile_argument(argument)
  local weight, path = argument:match('^(%d+),(.+)$')
  return { path = vim.fn.fnamemodify(path or argument, ':p'), weight = tonumber(weight or 1) }
end

--- Creates a subcommand that passes its arguments to `server_command` as weighted profiles.
---@param server_command string
---@return hotlens.Subcommand
local function create_profile_subcommand(server_command)
  local function handle_arguments(arguments)
    server.execute_command(server_command, vim.tbl_map(parse_profile_argument, arguments))
  end
  return { handler = handle_arguments, completion = 'files' }
end

--- Creates a subcommand that requires exactly one argument, which must be in `choices`.
---@param callback fun(choice: string)
---@param choices string[]
---@return hotlens.Subcommand
local function create_choice_subcommand(callback, choices)
  local function handle_arguments(arguments)
    if #arguments ~= 1 or not vim.list_contains(choices, arguments[1]) then
      return server.report_error(('expected one argument, one of: %s.'):format(table.concat(choices, ', ')))
    end
    callback(arguments[1])
  end
  return { handler = handle_arguments, completion = choices }
end

--- Creates a subcommand that ignores its arguments.
---@param callback function
---@param ... any The arguments of `callback`.
---@return hotlens.Subcommand
local function create_subcommand(callback, ...)
  local bound_arguments = { ... }
  local function run_callback()
    callback(unpack(bound_arguments))
  end
  return { handler = run_callback }
end

local DECORATION_KINDS = { 'frequencies', 'time', 'branches', 'calls', 'inlining', 'lenses', 'heat' }

---@type table<string, hotlens.Subcommand>
local subcommands = {
  next = create_subcommand(actions.jump_to_hot_spot, false),
  previous = create_subcommand(actions.jump_to_hot_spot, true),
  hotspots = create_subcommand(quickfix.show_ranking, 'lines', 'Hot spots'),
  functions = create_subcommand(quickfix.show_ranking, 'functions', 'Functions, by time or execution count'),
  calls = create_subcommand(quickfix.show_ranking, 'calls', 'Hot calls'),
  missed = create_subcommand(quickfix.show_ranking, 'missed', 'Missed inlines'),
  callers = create_subcommand(quickfix.show_call_hierarchy, 'callers'),
  callees = create_subcommand(quickfix.show_call_hierarchy, 'callees'),
  graph = create_choice_subcommand(actions.show_graph, { 'flow', 'inlining', 'calls' }),
  ['what-if'] = create_choice_subcommand(actions.run_what_if, { 'inline', 'profile' }),
  toggle = create_choice_subcommand(actions.toggle_decoration, DECORATION_KINDS),
  record = { handler = actions.record_profile, completion = 'files' },
  profile = create_profile_subcommand('hotlens.useProfiles'),
  baseline = create_profile_subcommand('hotlens.useBaseline'),
  pin = create_subcommand(server.execute_command, 'hotlens.pinBaseline', {}),
  doctor = create_subcommand(actions.show_doctor_report),
  restart = create_subcommand(server.restart_clients),
}

---@param prefix string The part of the argument before the cursor.
---@param command_line string
---@return string[]
local function get_completions(prefix, command_line)
  local subcommand = subcommands[command_line:match('Hotlens%s+(%S+)%s')]
  local candidates
  if not subcommand then
    candidates = vim.tbl_keys(subcommands)
  elseif subcommand.completion == 'files' then
    return vim.tbl_map(vim.fn.fnameescape, vim.fn.getcompletion(prefix, 'file'))
  else
    candidates = subcommand.completion or {}
  end
  local matches = vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, prefix)
  end, candidates)
  table.sort(matches)
  return matches
end

function M.setup()
  vim.api.nvim_create_user_command('Hotlens', function(invocation)
    local name = invocation.fargs[1]
    local subcommand = subcommands[name]
    if not subcommand then
      local valid_names = table.concat(get_completions('', ''), ', ')
      return server.report_error(('unknown subcommand `%s`; expected one of: %s.'):format(name, valid_names))
    end
    subcommand.handler(vim.list_slice(invocation.fargs, 2))
  end, { nargs = '+', complete = get_completions, desc = 'Hotlens' })
end

return M
