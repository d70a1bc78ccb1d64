-- Names the queues of one shard.
--
-- KEYS[1…3]  the shard's queues that hold jobs, a key that never exists, its paused queues
-- ARGV[1…2]  the name to go on after or "", most names
-- Returns    { the next names that hold jobs, every paused one }

local now = redis.call("TIME")
now = string.format("%d", now[1] * 1000 + math.floor(now[2] / 1000))
redis.call("ZREMRANGEBYSCORE", KEYS[3], "-inf", now)
return {
  redis.call("ZRANGEBYLEX", KEYS[1], "(" .. ARGV[1], "+", "LIMIT", "0", ARGV[2]),
  redis.call("ZRANGE", KEYS[3], "0", "-1"),
}
