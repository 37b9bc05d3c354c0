-- Starts the Hotlens server for C, C++ and Rust buffers.

local actions = require('hotlens.actions')
local commands = require('hotlens.commands')
local decorations = require('hotlens.decorations')
local project_root = require('hotlens.project_root')
local quickfix = require('hotlens.quickfix')
local server = require('hotlens.server')

local M = {}

---@class hotlens.Options
---@field cmd? string[] The command that starts the server.
---@field trusted? boolean Run the compile commands of any project without a trust prompt.
---@field filetypes? string[]
---@field heat? boolean Show hotness in the sign column.
---@field settings? table Keys of hotlens.toml, which override the file.

--- The options passed to `setup`, merged with the defaults.
---@type hotlens.Options?
M.options = nil

--- Returns the release build in this checkout if it exists, and otherwise the name to search on the PATH.
---@return string
local function get_default_executable()
  local checkout = vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':p:h:h:h:h:h')
  local release_build = vim.fs.joinpath(checkout, 'target/release/hotlens')
  return vim.fn.executable(release_build) == 1 and release_build or 'hotlens'
end

--- Appends the directory of `executable` to the PATH, so that `hotlens` runs in `:terminal` and `:!`.
---@param executable string
local function add_to_path(executable)
  local path = vim.fn.fnamemodify(vim.fn.exepath(executable), ':p')
  if vim.fn.executable('hotlens') == 0 and vim.fn.fnamemodify(path, ':t:r') == 'hotlens' then
    local delimiter = vim.fn.has('win32') == 1 and ';' or ':'
    vim.fn.setenv('PATH', vim.env.PATH .. delimiter .. vim.fs.dirname(path))
  end
end

---@param field 'summary'|'label'
---@return string
local function format_status(field)
  local client = vim.lsp.get_clients({ bufnr = 0, name = server.CLIENT_NAME })[1]
  local status = client and server.status_by_client_id[client.id]
  if not status then
    return ''
  end
  if status.jobsLeft > 0 then
    return ('%s (%d jobs pending)'):format(status[field], status.jobsLeft)
  end
  return status[field]
end

--- Returns the current buffer's active profile and its match rate.
---@return string
function M.status()
  return format_status('summary')
end

--- Returns the short form of `status()`, escaped for 'statusline'.
---@return string
function M.statusline()
  local escaped_label = format_status('label'):gsub('%%', '%%%%')
  return escaped_label
end

---@param options? hotlens.Options
function M.setup(options)
  if vim.fn.has('nvim-0.11') == 0 then
    return server.report_error('Neovim 0.11 or later is required.')
  end
  options = vim.tbl_extend('keep', options or {}, {
    cmd = { get_default_executable(), 'lsp' },
    trusted = false,
    filetypes = { 'c', 'cpp', 'rust' },
    heat = true,
  })
  M.options = options
  if vim.fn.executable(options.cmd[1]) == 0 then
    return server.report_error(options.cmd[1] .. ' was not found. See `:help hotlens-install`.')
  end

  add_to_path(options.cmd[1])
  decorations.is_heat_enabled = options.heat
  decorations.setup()
  commands.setup()
  vim.lsp.config(server.CLIENT_NAME, {
    cmd = options.cmd,
    filetypes = options.filetypes,
    root_dir = project_root.find_root,
    init_options = { trusted = options.trusted, settings = options.settings },
    settings = { hotlens = options.settings },
    capabilities = { experimental = { hotlensStatus = true, hotlensViews = true } },
    on_init = function(client)
      -- Neovim renders the inlay hints of only one server, without color, so the plugin renders them.
      client.server_capabilities.inlayHintProvider = nil
      -- With two call hierarchy providers, Neovim would prompt for one on every request.
      client.server_capabilities.callHierarchyProvider = nil
    end,
    on_attach = decorations.attach_buffer,
    on_exit = function(_, _, client_id)
      server.status_by_client_id[client_id] = nil
      vim.schedule(function()
        decorations.detach_client(client_id)
      end)
    end,
    commands = {
      ['hotlens.whatIf'] = actions.execute_what_if,
      ['hotlens.showFunction'] = function()
        -- A code lens runs with the cursor anywhere on its line, possibly before the function starts.
        vim.cmd('normal! ^')
        quickfix.show_call_hierarchy('callers')
      end,
    },
    handlers = {
      -- The default handler would also request the inlay hints of other servers again.
      ['workspace/inlayHint/refresh'] = function()
        return vim.NIL
      end,
      ['hotlens/changed'] = decorations.refresh_buffers,
      ['hotlens/status'] = function(_, status, context)
        server.status_by_client_id[context.client_id] = status
        vim.cmd.redrawstatus()
      end,
    },
  })
  vim.lsp.enable(server.CLIENT_NAME)
  server.start_clients()
end

return M
