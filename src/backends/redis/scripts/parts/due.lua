-- What time does to jobs. Including this moves a slice of what is due, and sets `backlog` if there may be more.
--#include changes

local function timeOut(job)
  effects.timedOut = effects.timedOut + 1
  if isOutOfAttempts(job) then
    bury(job, "out of attempts: its reservation ran out", job.endsAt)
  else
    job.reason = "its reservation ran out"
    requeue(job, READY, job.endsAt)
  end
end

local function fallDue(job)
  requeue(job, READY, job.readyAt)
  -- A job that has had an attempt is a retry, and one whose ttl ran out first must not push out another.
  if job.attempts == 0 and (job.expiresAt == 0 or job.expiresAt >= job.readyAt) then
    trim(job)
  end
end

local function expire(job)
  remove(job, DROPPED)
end

-- The job as it is now, however much else is due: `false` if it has ended, or is not the one created at that time.
local function currentJob(sequence, createdAt)
  local job = loadJob(sequence)
  if not job or (createdAt and job.createdAt ~= createdAt) then
    return false
  elseif job.state == RESERVED and job.endsAt <= now then
    timeOut(job)
  elseif job.state == DELAYED and job.readyAt <= now then
    fallDue(job)
  elseif job.state <= DELAYED and isExpired(job) then
    expire(job)
  else
    return job
  end
  return currentJob(sequence)
end

local function findDueAt()
  queue.dueAt = min(queue.reserved > 0 and firstTime(stateKeys[RESERVED]) or NEVER,
    queue.delayed > 0 and firstTime(stateKeys[DELAYED]) or NEVER)
end

local movesLeft = SLICE

local function moveDue(key, change)
  if movesLeft > 0 then
    local afterNow = "(" .. encode(">I6", now + 1)
    local due = sequencesOf(call("ZRANGEBYLEX", key, "-", afterNow, "LIMIT", "0", digits(movesLeft)))
    readJobs(due)
    for _, sequence in ipairs(due) do
      change(loadJob(sequence))
    end
    movesLeft = movesLeft - #due
  end
end

if queue.dueAt <= now then
  moveDue(stateKeys[RESERVED], timeOut)
  moveDue(stateKeys[DELAYED], fallDue)
  findDueAt()
end
if queue.expiryAt <= now then
  moveDue(expiringKey, expire)
  queue.expiryAt = firstTime(expiringKey)
end

local backlog = min(queue.dueAt, queue.expiryAt) <= now
