-- Counts a queue's jobs.
--
-- Answer  { ready, delayed, reserved, buried, keys, dropped, 1 if paused, ms that the oldest has been ready },
--         or nothing while there is a backlog
--#include finish

if backlog then
  return finish()
end

saveAges()
local oldestReadyAgeMs = queue.ready > 0 and max(0, now - firstTime(base .. "ages")) or 0
return finish({ queue.ready, queue.delayed, queue.reserved, queue.buried, queue.keys, queue.dropped,
  queue.pausedUntil > now and 1 or 0, oldestReadyAgeMs })
