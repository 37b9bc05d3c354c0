std = 'luajit'
read_globals = { vim = { other_fields = true, fields = { bo = { read_only = false, other_fields = true } } } }
max_line_length = 110
-- Runs under Lua 5.4 and Luau.
files['tests/corpus'] = { std = 'lua54', read_globals = { _G = { other_fields = true } } }
exclude_files = { '**/node_modules' }
