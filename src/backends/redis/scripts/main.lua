-- Runs the operations that a gateway has gathered, of any queues and kinds. Each is a file of operations/ or store/,
-- which is loaded only if it is asked for, like the parts that it needs.
--
-- KEYS[1]   a key that never exists, so that a Cluster slot on the move refuses the call before anything is written
-- ARGV[1]   the call, in MessagePack: see parts/call.lua
-- ARGV[2…]  bytes that operations refer to by position, counted from their `attachedAt`
-- Returns   { the time, the reply of each section }
--
-- An operation answers with a list, or with text that says why it did nothing. So does a section.
local call, writes = require("call"), require("writes")

-- Redis checks its memory only at a script's first write. This one changes nothing, but a full server refuses it.
call.isFull = call.needsRoom and redis.pcall("SET", KEYS[1], "", "XX") ~= false
if call.isFull or not call.needsRoom then
  -- A write that frees memory is let through, and all others after it, so a full server can be drained. A replica, or
  -- a server that can't write its log, refuses the whole call here.
  redis.call("DEL", KEYS[1])
end

-- A section without a queue has operations on the store as a whole.
local function runOnStore(section)
  local reply = { false }
  for i, operation in ipairs(section.operations) do
    reply[i + 1] = require(operation.name)(operation)
  end
  return reply
end

local replies = { call.now }
for i, section in ipairs(call.sections) do
  -- One queue whose keys were tampered with must not fail the others.
  local succeeded, reply = pcall(section.queue and require("section").run or runOnStore, section)
  if not succeeded then
    writes.discardAll()
    reply = "failed " .. tostring(type(reply) == "table" and reply.err or reply)
  end
  replies[i + 1] = reply
end
return replies
