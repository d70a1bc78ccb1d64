-- Reading the sorted sets of (time, sequence).
local writes = require("writes")

local NEVER = require("queue").NEVER

local function first(queue, name)
  local member = writes.after("ZRANGE", queue.base .. name, "0", "0")[1]
  return member and struct.unpack(">I6", member) or NEVER
end

return {
  first = first,

  -- Makes the queue's `dueAt` exact.
  findDueAt = function(queue)
    queue.dueAt = math.min(queue.reserved > 0 and first(queue, "reserved") or NEVER,
      queue.delayed > 0 and first(queue, "delayed") or NEVER)
  end,

  -- The sequence numbers between two bounds, and their members.
  between = function(queue, name, from, to, count, isNewestFirst)
    local command, sequences = isNewestFirst and "ZREVRANGEBYLEX" or "ZRANGEBYLEX", {}
    local members = writes.after(command, queue.base .. name, from, to, "LIMIT", "0", count)
    for i = 1, #members do
      sequences[i] = struct.unpack(">I6", members[i], 7)
    end
    return sequences, members
  end,
}
