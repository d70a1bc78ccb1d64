-- Shows one job, also if it has ended and is kept.
--
-- Takes    its putAt and sequence; or, as `details`, its key and unique value
-- Answers  { the job, its result if it has one }
local jobs = require("jobs")

return function(queue, operation)
  local job
  if operation.details then
    job = require("holder")(queue, operation.details)
  else
    job = require("current")(queue, operation.sequence, operation.putAt)
  end
  if job then
    return { jobs.show(queue, { job }) }
  end
  local ended = operation.sequence and require("outcomes").load(queue, operation.sequence)
  if not ended or ended.putAt ~= operation.putAt then
    return "job_not_found"
  end
  return { jobs.show(queue, { ended }), require("outcomes").resultOf(queue, ended) }
end
