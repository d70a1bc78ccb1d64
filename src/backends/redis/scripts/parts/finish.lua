-- How every script about one queue ends.
--
-- Returns  { the time, jobs timed out, jobs buried, jobs dropped, the script's own answer }
--#include due

-- answers.ts reads these.
local NOT_FOUND, STALE_RECEIPT, IS_RESERVED, NOT_KICKABLE, QUEUE_FULL, CONFLICT = 1, 2, 3, 4, 5, 6

local function finish(answer)
  saveLines()
  saveAges()
  saveKept()
  for _, command in pairs(gathered) do
    redis.call(unpack(command))
  end
  saveQueue()
  if effects.wake then
    redis.call("PUBLISH", KEYS[1], "")
  end
  for sequence in pairs(effects.changed) do
    redis.call("PUBLISH", base .. digits(sequence), "")
  end
  return { now, effects.timedOut, effects.buried, effects.dropped, answer }
end
