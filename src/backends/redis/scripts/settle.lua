-- Settles reservations by their receipts, in order.
--
-- ARGV[2]   for each item its action, its jobs' time of put, first and last sequence number, and receipt; then,
--           unless it deletes or completes, a priority, a duration and a progress (-1 for none), and a reason
-- ARGV[3…]  the results of those that complete, in order
-- Answer    for each job that was refused its position from 0, and the refusal
--#include finish

local DELETE, COMPLETE, RELEASE, BURY, TOUCH, UNRESERVE = 0, 1, 2, 3, 4, 5

local function release(job, item)
  job.receipt, job.reason, job.priority = 0, item.reason, item.priority or job.priority
  if isOutOfAttempts(job) then
    bury(job, item.reason ~= "" and item.reason or "out of attempts", now)
  elseif isExpired(job) then
    expire(job)
  else
    requeue(job, item.ms > 0 and DELAYED or READY, now + item.ms)
  end
end

local function touch(job, item)
  leave(job)
  job.leaseMs = item.ms > 0 and item.ms or job.leaseMs
  job.endsAt, job.progress = now + job.leaseMs, item.progress >= 0 and item.progress or job.progress
  enter(job, RESERVED)
  saveJob(job)
end

local function unreserve(job)
  job.receipt, job.attempts, job.tries = 0, job.attempts - 1, job.tries - 1
  if job.slot == NEW_SLOT then
    freeSlot(job)
  end
  if isExpired(job) then
    expire(job)
  else
    requeue(job, READY, job.readyAt)
    queue.frontTurn = queue.frontTurn - 1
    loadLine(job.options.key).turn = queue.frontTurn
  end
end

local function settle(job, item)
  local action = item.action
  if not job then
    return NOT_FOUND
  elseif job.receipt == 0 or job.receipt ~= item.receipt or (action > COMPLETE and job.state ~= RESERVED) then
    return STALE_RECEIPT
  elseif action <= COMPLETE then
    if job.state == RESERVED then
      widen(job, item.last)
    end
    remove(job, COMPLETED, item.result)
  elseif action == RELEASE then
    release(job, item)
  elseif action == BURY then
    job.receipt = 0
    bury(job, item.reason, now, item.priority)
  elseif action == TOUCH then
    touch(job, item)
  elseif action == UNRESERVE then
    unreserve(job)
  end
end

local input, at, nextResult = ARGV[2], 1, 3
local items, sequences, count = {}, {}, 0
while at <= #input do
  local action, createdAt, first, last, receipt, after = decode(">BI6I6I6d", input, at)
  local item = { action = action, createdAt = createdAt, first = first, last = last, receipt = receipt }
  if action == COMPLETE then
    item.result, nextResult = ARGV[nextResult], nextResult + 1
  elseif action ~= DELETE then
    item.priority, item.ms, item.progress, item.reason, after = decode(">dddI4c0", input, after)
    item.priority = item.priority >= 0 and item.priority or nil
  end
  at, items[#items + 1] = after, item
  for sequence = first, last do
    count = count + 1
    sequences[count] = sequence
  end
end
readJobs(sequences)

local refused, position = {}, 0
for _, item in ipairs(items) do
  local sequence = item.first
  while sequence <= item.last do
    local job = currentJob(sequence, item.createdAt)
    local refusal = settle(job, item)
    if refusal then
      refused[#refused + 1] = { position, refusal }
    end
    local settled = job and job.count or 1
    sequence, position = sequence + settled, position + settled
  end
end
return finish(refused)
