-- Settles reservations by their receipts, in order.
--
-- Takes    items, each for `count` jobs from `sequence` on that share their time of put and their receipt
-- Answers  for each job that was refused: { its position from 0, the refusal }
local receipts = require("receipts")

return function(queue, operation)
  receipts.readAhead(queue, operation.items)
  local refused, position = {}, 0
  for _, item in ipairs(operation.items) do
    local sequence = item.sequence
    while sequence < item.sequence + item.count do
      local refusal, job = receipts.refusalOf(queue, item, sequence)
      if refusal then
        refused[#refused + 1] = { position, refusal }
      elseif item.action == "delete" then
        require("remove")(queue, job, "completed", item.resultAt and ARGV[operation.attachedAt + item.resultAt])
      else
        require("returns")[item.action](queue, job, item)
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
