-- Outcomes and idempotency records are keys that expire by themselves. The sorted set `kept` lists them by
-- (expiry, suffix), so that deleting the queue can find them.
--#include queue
--#include writes

local keptKey = base .. "kept"
local newlyKept = 0

local function keep(suffix, expiresAt, value)
  if value then
    redis.call("SET", base .. suffix, value, "PXAT", digits(expiresAt))
  else
    redis.call("PEXPIREAT", base .. suffix, digits(expiresAt))
  end
  write("ZADD", keptKey, "0", encode(">I6", expiresAt) .. suffix)
  queue.keptUntil, newlyKept = max(queue.keptUntil, expiresAt), newlyKept + 1
end

local function saveKept()
  if newlyKept > 0 then
    local expired = min(call("ZLEXCOUNT", keptKey, "-", "(" .. encode(">I6", now)), newlyKept + SLICE)
    if expired > 0 then
      redis.call("ZREMRANGEBYRANK", keptKey, "0", digits(expired - 1))
    end
    redis.call("PEXPIREAT", keptKey, digits(queue.keptUntil))
  end
end
