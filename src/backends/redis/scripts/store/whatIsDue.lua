-- Takes    shards, and the most queues to name
-- Answers  for each shard that has any: { the shard, its due queues, each kind of record and its earliest due time }
local now = string.format("%d", require("call").now)

local SHARDS_AT_ONCE = 16

-- Every gateway asks each second, and most shards have no time running. One command rules out many of them.
local function worthReading(shards)
  local found = {}
  for first = 1, #shards, SHARDS_AT_ONCE do
    local some, keys = { unpack(shards, first, math.min(first + SHARDS_AT_ONCE - 1, #shards)) }, {}
    for i, shard in ipairs(some) do
      keys[2 * i - 1], keys[2 * i] = shard .. "|due", shard .. "|dueKinds"
    end
    if redis.call("EXISTS", unpack(keys)) > 0 then
      for _, shard in ipairs(some) do
        found[#found + 1] = shard
      end
    end
  end
  return found
end

return function(operation)
  local answers, left = {}, operation.maxQueues
  for _, shard in ipairs(worthReading(operation.shards)) do
    local queues = left > 0 and redis.call("ZRANGE", shard .. "|due", "0", now, "BYSCORE", "LIMIT", "0", left) or {}
    local kinds = redis.call("ZRANGE", shard .. "|dueKinds", "0", "-1", "WITHSCORES")
    left = left - #queues
    if queues[1] or kinds[1] then
      answers[#answers + 1] = { shard, queues, kinds }
    end
  end
  return answers
end
