-- Jobs that were put with their `links`, as job.ts describes them. They have the detail `waiters`, a list of each
-- waiter's distance and then its signal. Their texts keep the distances, which record.ts replaces as it reads them.

local function notifyOf(job)
  if not job.details.waiters then
    return job.details.notify
  end
  return (string.gsub(job.details.notify, '"id":(%-?%d+)', function(distance)
    return string.format('"id":"%012x%012x"', job.putAt, job.sequence + distance)
  end))
end

-- Reads all the waiters of the jobs that an operation has completed in one command, and writes each once.
local function signalWaiters(queue)
  local changes, bySequence = {}, {}
  for _, job in ipairs(queue.completedWithWaiters) do
    local waiters = job.details.waiters
    for i = 1, #waiters, 2 do
      local sequence = job.sequence + waiters[i]
      if not bySequence[sequence] then
        bySequence[sequence] = { action = "signal", sequence = sequence, putAt = job.putAt, signals = {} }
        changes[#changes + 1] = bySequence[sequence]
      end
      table.insert(bySequence[sequence].signals, waiters[i + 1])
    end
  end
  queue.completedWithWaiters = nil
  require("change")(queue, { changes = changes })
end

return { notifyOf = notifyOf, signalWaiters = signalWaiters }
