-- Takes    addresses, the shard of each, and maxBytes
-- Answers  each record, or nothing in its place, until their values reach maxBytes
local records = require("records")

return function(operation)
  local found, bytes = {}, 0
  for i, address in ipairs(operation.addresses) do
    if bytes < operation.maxBytes then
      bytes = bytes + records.show(operation.shards[i], address, found)
    end
  end
  return found
end
