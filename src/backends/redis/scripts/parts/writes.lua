-- A call into Redis costs as much as several jobs do, so writes to one key are gathered into variadic commands.

local gathered = {}
-- `unpack` fails near 8,000 values, and a lot adds up to 2,000 at once.
local MAX_ARGUMENTS = 4000

local function flush(key)
  local command = gathered[key]
  if command then
    gathered[key] = nil
    redis.call(unpack(command))
  end
end

-- Makes room in an HSET, HDEL, ZADD or ZREM for `count` arguments, and returns the command and the first place to fill.
-- The caller fills them all before the key's next write or read, so one key's writes keep their order. For a lot that
-- is half the cost of a `write` for each job.
local function gather(name, key, count)
  local command = gathered[key]
  if not command or command[1] ~= name or command.length > MAX_ARGUMENTS then
    flush(key)
    -- The `false` holds a place, so that a lone write needn't grow the table.
    command = { name, key, false, length = 2 }
    gathered[key] = command
  end
  local length = command.length
  command.length = length + count
  return command, length + 1
end

local function write(name, key, first, second)
  local command, at = gather(name, key, second and 2 or 1)
  command[at] = first
  if second then
    command[at + 1] = second
  end
end

-- For any command that must see the gathered writes of its key.
local function call(name, key, ...)
  flush(key)
  return redis.call(name, key, ...)
end
