-- A mix of calls, tables, strings and closures that both Lua and Luau run. It raises no error and
-- uses no coroutine, so that no frame is left by longjmp or an exception.
local rounds = _G.scale or 1

local function fibonacci(n)
  if n < 2 then
    return n
  end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local Vector = {}
Vector.__index = Vector
Vector.__add = function(a, b)
  return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Vector)
end

function Vector:length()
  return math.sqrt(self.x * self.x + self.y * self.y)
end

local function counter()
  local count = 0
  return function(...)
    count = count + select('#', ...)
    return count
  end
end

local total = 0
for _ = 1, rounds do
  total = total + fibonacci(22)

  local position, step = setmetatable({ x = 0, y = 0 }, Vector), { x = 0.5, y = 2 }
  local tick = counter()
  for i = 1, 20000 do
    position = position + step
    total = total + position:length() % 3 + tick(i, i)
  end

  local words = {}
  for i = 1, 90 do
    words[#words + 1] = string.format('%s%03d', string.rep('ab', i % 5), i * 7919 % 1000)
  end
  table.sort(words)
  for _ = 1, 100 do
    local text = table.concat(words, ' '):gsub('(%a+)(%d)', '%2%1'):upper()
    for digits in text:gmatch('%d+') do
      total = total + tonumber(digits)
    end
  end

  local primes, candidate = {}, 2
  while #primes < 500 do
    local is_prime = true
    for _, prime in ipairs(primes) do
      if candidate % prime == 0 then
        is_prime = false
        break
      end
    end
    if is_prime then
      table.insert(primes, candidate)
    end
    candidate = candidate + 1
  end
end
assert(total > 0)
