-- The hash `unique` holds the sequence number of the last job that was given each such value.
local writes = require("writes")

-- Lengths keep ("a", "bc") apart from ("ab", "c").
local function scoped(key, value)
  key = key or ""
  return struct.pack("Bc0Bc0", #key, key, #value, value)
end

local function fieldOf(details)
  return details.unique and scoped(details.key, details.unique)
end

local function lastGiven(queue, field)
  return tonumber(writes.after("HGET", queue.base .. "unique", field))
end

return {
  scoped = scoped,
  fieldOf = fieldOf,
  lastGiven = lastGiven,

  give = function(queue, job)
    writes.add("HSET", queue.base .. "unique", fieldOf(job.details), string.format("%d", job.sequence))
  end,

  free = function(queue, job)
    local field = fieldOf(job.details)
    if field and lastGiven(queue, field) == job.sequence then
      writes.add("HDEL", queue.base .. "unique", field)
    end
  end,
}
