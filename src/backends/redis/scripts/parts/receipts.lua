-- The checks of settlements, whose items settle.lua describes.
local current, jobs = require("current"), require("jobs")

local function readAhead(queue, items)
  local sequences, count = {}, 0
  for _, item in ipairs(items) do
    for sequence = item.sequence, item.sequence + item.count - 1 do
      count = count + 1
      sequences[count] = sequence
    end
  end
  jobs.read(queue, sequences)
end

-- Gives why one job of an item can't be settled, or else nil and the job, as a lot with those behind it that are alike.
local function refusalOf(queue, item, sequence)
  local job = current(queue, sequence, item.putAt)
  if not job then
    return "job_not_found"
  elseif job.receipt == 0 or job.receipt ~= item.receipt or (item.action ~= "delete" and job.state ~= "reserved") then
    return "stale_receipt"
  elseif job.state == "reserved" and item.count > 1 then
    jobs.widen(queue, job, item.sequence + item.count - 1)
  end
  return nil, job
end

return { readAhead = readAhead, refusalOf = refusalOf }
