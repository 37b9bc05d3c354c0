-- Finds the root directory of the project that contains a buffer.

local M = {}

--- Subdirectories of a project also contain these files, so the outermost match marks the root.
local BUILD_FILES = { 'CMakeLists.txt', 'meson.build', 'GNUmakefile', 'Makefile', 'makefile' }

--- The nearest directory that contains one of these files is the root.
local ROOT_MARKERS = { 'hotlens.toml', 'compile_commands.json', 'compile_flags.txt' }

---@param directory string
---@return boolean
local function has_compilation_database(directory)
  for name in vim.fs.dir(directory) do
    local is_build_directory = vim.startswith(name, 'build') or vim.startswith(name, 'cmake-build')
    if is_build_directory and vim.uv.fs_stat(vim.fs.joinpath(directory, name, 'compile_commands.json')) then
      return true
    end
  end
  return false
end

--- Returns the root of the enclosing cargo workspace, or `package_directory` if there is none.
---@param package_directory string
---@return string
local function find_cargo_workspace_root(package_directory)
  local manifests = vim.fs.find('Cargo.toml', { path = package_directory, upward = true, limit = math.huge })
  local workspace_manifest = vim.iter(manifests):find(function(manifest)
    return vim.iter(vim.fn.readfile(manifest)):any(function(line)
      return line:match('^%s*%[workspace[].]') ~= nil
    end)
  end)
  return workspace_manifest and vim.fs.dirname(workspace_manifest) or package_directory
end

--- Returns whether `directory` is the home directory or has the sticky bit, like /tmp. Build files in
--- such a directory do not belong to the projects below it.
---@param directory string
---@return boolean
local function is_shared_directory(directory)
  local sticky_bit = tonumber('1000', 8)
  local mode = (vim.uv.fs_stat(directory) or {}).mode or 0
  return directory == vim.uv.os_homedir() or require('bit').band(mode, sticky_bit) ~= 0
end

--- The root is the nearest directory with compile commands, settings or a cargo manifest. Otherwise it
--- is the outermost one in the repository with a build file, the repository, or the file's directory.
---@param buffer integer
---@param on_root fun(root: string)
function M.find_root(buffer, on_root)
  local path = vim.api.nvim_buf_get_name(buffer)
  if path == '' or path:find('://', 1, true) then
    return
  end
  local build_root, root_build_file
  for directory in vim.fs.parents(path) do
    if build_root and is_shared_directory(directory) then
      break
    end
    local function contains_file(name)
      return vim.uv.fs_stat(vim.fs.joinpath(directory, name)) ~= nil
    end
    if contains_file('Cargo.toml') then
      return on_root(find_cargo_workspace_root(directory))
    end
    if vim.iter(ROOT_MARKERS):any(contains_file) or has_compilation_database(directory) then
      return on_root(directory)
    end
    -- A directory without a build file may separate two directories of the same build system.
    local build_file = vim.iter(BUILD_FILES):find(contains_file)
    local is_same_project = not build_root
      or build_file == root_build_file
      or vim.fs.dirname(build_root) == directory
    if build_file and is_same_project and not is_shared_directory(directory) then
      build_root = directory
      root_build_file = build_file
    end
    if contains_file('.git') then
      return on_root(build_root or directory)
    end
  end
  on_root(build_root or vim.fs.dirname(path))
end

return M
