-- A paused queue is listed even when it is empty. Those entries stand apart from `queues` so that they can expire.
--#include queue

local function pause(forMs)
  local shard, name = shardAndName()
  local pausesKey = shard .. "|pauses"
  queue.pausedUntil, effects.wake = forMs > 0 and min(now + forMs, NEVER) or 0, true

  redis.call("ZADD", pausesKey, digits(queue.pausedUntil), name)
  redis.call("ZREMRANGEBYSCORE", pausesKey, "-inf", digits(now))
  local latest = redis.call("ZRANGE", pausesKey, "-1", "-1", "WITHSCORES")[2]
  if latest then
    redis.call("PEXPIREAT", pausesKey, digits(latest))
  end
end
