-- Gives a job as it is now, however much else is due: `false` if it has ended, or is not the one put at that time.
local jobs = require("jobs")

return function(queue, sequence, putAt)
  local job = jobs.load(queue, sequence)
  if job and putAt and job.putAt ~= putAt then
    return false
  end
  while job and (queue.dueAt <= queue.now or queue.expiryAt <= queue.now) and require("due").apply(queue, job) do
    job = jobs.load(queue, sequence)
  end
  return job
end
