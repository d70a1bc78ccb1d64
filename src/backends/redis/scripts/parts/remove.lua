-- Ends a job or a lot. Without an `outcome`, as for a move, nothing is kept or told of it.
local jobs, places, writes = require("jobs"), require("places"), require("writes")

return function(queue, job, outcome, result)
  places.leave(queue, job)
  if job.details ~= jobs.NO_DETAILS then
    require("ending")(queue, job, outcome, result)
  end
  local heads, pack = queue.heads, struct.pack
  local ofHeads, headsAt = writes.gather("HDEL", queue.base .. "heads", job.count)
  local ofContents, contentsAt = writes.gather("HDEL", queue.base .. "contents", job.count)
  for i = 0, job.count - 1 do
    local field = pack(">I6", job.sequence + i)
    heads[job.sequence + i], ofHeads[headsAt + i], ofContents[contentsAt + i] = false, field, field
  end
end
