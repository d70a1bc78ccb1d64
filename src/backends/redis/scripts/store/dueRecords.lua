-- Takes    shards, a kind, limit and maxBytes
-- Answers  the records that are due, shard by shard, until there are that many or their values reach maxBytes
local records = require("records")

local now = string.format("%d", require("call").now)

return function(operation)
  local found, bytes = {}, 0
  for _, shard in ipairs(operation.shards) do
    local key, count = shard .. "|dueRecords|" .. operation.kind, operation.limit - #found
    for _, address in ipairs(count > 0 and redis.call("ZRANGE", key, "0", now, "BYSCORE", "LIMIT", "0", count) or {}) do
      bytes = bytes + records.show(shard, address, found)
      if bytes >= operation.maxBytes then
        return found
      end
    end
  end
  return found
end
