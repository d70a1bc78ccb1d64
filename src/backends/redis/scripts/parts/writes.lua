-- A call into Redis costs as much as several jobs do, so writes to one key are gathered into variadic commands.

local gathered = {}
-- `unpack` fails near 8,000 values.
local MAX_ARGUMENTS = 4000

local function flush(key)
  local command = gathered[key]
  if command then
    gathered[key] = nil
    redis.call(unpack(command))
  end
end

-- For HSET, HDEL, ZADD and ZREM. The writes to one key keep their order.
local function write(name, key, first, second)
  local command = gathered[key]
  if not command or command[1] ~= name or command.length > MAX_ARGUMENTS then
    flush(key)
    gathered[key] = { name, key, first, second, length = second and 4 or 3 }
  elseif second then
    local length = command.length
    command[length + 1], command[length + 2], command.length = first, second, length + 2
  else
    local length = command.length + 1
    command[length], command.length = first, length
  end
end

-- For any command that must see the gathered writes of its key.
local function call(name, key, ...)
  flush(key)
  return redis.call(name, key, ...)
end
