-- Settles reservations by their receipts, in order.
--
-- Takes    items, each for `count` jobs from `sequence` on that share their time of put and their receipt
-- Answers  for each job that was refused: { its position from 0, the refusal }
local current, jobs = require("current"), require("jobs")

local function settle(queue, job, item, attachedAt)
  if not job then
    return "job_not_found"
  elseif job.receipt == 0 or job.receipt ~= item.receipt or (item.action ~= "delete" and job.state ~= "reserved") then
    return "stale_receipt"
  elseif item.action ~= "delete" then
    require("returns")[item.action](queue, job, item)
    return
  end
  if job.state == "reserved" and item.count > 1 then
    jobs.widen(queue, job, item.sequence + item.count - 1)
  end
  require("remove")(queue, job, "completed", item.resultAt and ARGV[attachedAt + item.resultAt])
  if item.followUp then
    local entry = item.followUp
    require("records").write(queue, queue.shard, entry.address, entry.version, entry.dueAt, ARGV[attachedAt + entry.valueAt])
  end
end

return function(queue, operation)
  local sequences, count = {}, 0
  for _, item in ipairs(operation.items) do
    for sequence = item.sequence, item.sequence + item.count - 1 do
      count = count + 1
      sequences[count] = sequence
    end
  end
  jobs.read(queue, sequences)

  local refused, position = {}, 0
  for _, item in ipairs(operation.items) do
    local sequence = item.sequence
    while sequence < item.sequence + item.count do
      local job = current(queue, sequence, item.putAt)
      local refusal = settle(queue, job, item, operation.attachedAt)
      if refusal then
        refused[#refused + 1] = { position, refusal }
      end
      local settled = job and job.count or 1
      sequence, position = sequence + settled, position + settled
    end
  end
  if queue.completedWithWaiters then
    require("links").signalWaiters(queue)
  end
  return refused
end
