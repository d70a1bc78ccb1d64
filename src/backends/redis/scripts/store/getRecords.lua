-- Takes    records, each with its shard and address, and maxBytes
-- Answers  each record, or nothing in its place, until their values reach maxBytes
local records = require("records")

return function(operation)
  local found, bytes = {}, 0
  for _, record in ipairs(operation.records) do
    if bytes < operation.maxBytes then
      bytes = bytes + records.show(record.shard, record.address, found)
    end
  end
  return found
end
