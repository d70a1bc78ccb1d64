-- Jobs that were put with their `links`, as job.ts describes them. The detail `waiters` lists each waiter's distance
-- and then its signal.

local function withIds(text, lot)
  return (string.gsub(text, '"id":(%-?%d+)', function(distance)
    return string.format('"id":"%012x%012x"', lot.putAt, lot.sequence + distance)
  end))
end

-- For a lot of one job that has been admitted.
local function fillInIds(lot)
  local details = lot.details
  lot.extras, details.notify = withIds(lot.extras, lot), details.notify and withIds(details.notify, lot)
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

return { fillInIds = fillInIds, signalWaiters = signalWaiters }
