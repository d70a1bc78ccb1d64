-- Outcomes and idempotency records are keys that expire by themselves. The sorted set `kept` lists them by (expiry,
-- suffix), so that deleting the queue can find them. An outcome is also listed in the sorted set of its state, and its
-- entry here ends in that member and state, so that both go together.
local writes = require("writes")

-- Without a `value`, the key is there already.
local function keep(queue, suffix, expiresAt, value, listing)
  local expiry = string.format("%d", expiresAt)
  if value then
    redis.call("SET", queue.base .. suffix, value, "PXAT", expiry)
  else
    redis.call("PEXPIREAT", queue.base .. suffix, expiry)
  end
  writes.add("ZADD", queue.base .. "kept", "0", struct.pack(">I6", expiresAt) .. suffix .. (listing or ""))
  queue.notes.keptUntil, queue.newlyKept = math.max(queue.notes.keptUntil or 0, expiresAt), (queue.newlyKept or 0) + 1
end

-- Gives the expiry and suffix of an entry, and for an outcome its member and state.
local function readEntry(entry)
  local suffix, member, state = string.match(entry, "^(outcome|%d+)|(............)(%l+)$", 7)
  return struct.unpack(">I6", entry), suffix or string.sub(entry, 7), member, state
end

local function unlist(queue, entry)
  local _, _, member, state = readEntry(entry)
  writes.add("ZREM", queue.base .. "kept", entry)
  if member then
    writes.add("ZREM", queue.base .. state, member)
  end
end

local function save(queue)
  local key, now = queue.base .. "kept", struct.pack(">I6", queue.now)
  local expiry = string.format("%d", queue.notes.keptUntil or 0)
  for _, entry in ipairs(writes.after("ZRANGEBYLEX", key, "-", "(" .. now, "LIMIT", "0", queue.newlyKept + 100)) do
    unlist(queue, entry)
  end
  redis.call("PEXPIREAT", key, expiry)
  for state in pairs(queue.newOutcomes or {}) do
    writes.after("PEXPIREAT", queue.base .. state, expiry)
  end
end

return { keep = keep, readEntry = readEntry, unlist = unlist, save = save }
