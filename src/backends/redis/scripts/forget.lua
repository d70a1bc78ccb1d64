-- The last step of deleting a queue: a slice of its outcomes and idempotency records, then its pause and drops.
--
-- Answer  1 if there are more of those, else 0
--#include finish
--#include pauses

local entries = call("ZPOPMIN", keptKey, digits(SLICE))
for i = 1, #entries, 2 do
  local key = base .. sub(entries[i], 7)
  -- The entry may be left from a key that has expired, and whose name is in use again.
  if redis.call("PEXPIRETIME", key) == decode(">I6", entries[i]) then
    redis.call("DEL", key)
  end
end

local more = #entries == 2 * SLICE
if not more then
  queue.dropped, queue.droppedUntil, queue.keptUntil = 0, 0, 0
  pause(0)
end
return finish(more and 1 or 0)
