-- Gives the job that has the `unique` value in these details, if any does.
local current, unique = require("current"), require("unique")

return function(queue, details)
  local sequence = details.unique and unique.lastGiven(queue, unique.fieldOf(details))
  local job = sequence and current(queue, sequence)
  return job and job.attempts == 0 and job
end
