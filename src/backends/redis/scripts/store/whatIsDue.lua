-- Takes    shards, and the most queues to name
-- Answers  for each shard that has any: { the shard, its due queues, each kind of record and its earliest due time }
local now = string.format("%d", require("call").now)

return function(operation)
  local answers, left = {}, operation.maxQueues
  for _, shard in ipairs(operation.shards) do
    local queues = left > 0 and redis.call("ZRANGE", shard .. "|due", "0", now, "BYSCORE", "LIMIT", "0", left) or {}
    local kinds = redis.call("ZRANGE", shard .. "|dueKinds", "0", "-1", "WITHSCORES")
    left = left - #queues
    if queues[1] or kinds[1] then
      answers[#answers + 1] = { shard, queues, kinds }
    end
  end
  return answers
end
