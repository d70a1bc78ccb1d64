-- Serves asks for jobs, in order.
--
-- ARGV[2]  a nonce for the receipts, then for each ask: most jobs, most bytes, ttr or 0, and 1 for a round
-- Answer   { how many jobs each ask got, the jobs, ms until something is due or -1 }
--#include finish

local MAX_JOBS, MAX_BYTES = 2000, 16 * 2 ^ 20

local nonce, at = decode(">I6", ARGV[2])
local asks, wanted = {}, 0
while at <= #ARGV[2] do
  local ask = {}
  ask.max, ask.maxBytes, ask.ttrMs, ask.round, at = decode(">I4dI6B", ARGV[2], at)
  asks[#asks + 1], wanted = ask, wanted + ask.max
end
wanted = min(wanted, MAX_JOBS)

local paused = queue.pausedUntil > now
local firstBlocked = encode(">I5", BEHIND)
local taken, takenBytes, cutShort = {}, 0, false

-- The front of the index, from `head` on, kept in order as jobs are taken. With as many lines as jobs are wanted,
-- one that is still untouched always comes before any line that was left out.
local front = (paused or queue.ready == 0) and {} or linesBetween("-", "(" .. firstBlocked, wanted)
local head = 1

local function rejoin(line)
  if line.ready == 0 or isBlocked(line) then
    return
  end
  local priority, low, high = line.rank % BEHIND, head, #front + 1
  while low < high do
    local middle = floor((low + high) / 2)
    local other = front[middle]
    local otherPriority = other.rank % BEHIND
    if otherPriority < priority or (otherPriority == priority and other.turn < line.turn) then
      low = middle + 1
    else
      high = middle
    end
  end
  table.insert(front, low, line)
end

-- Also reads the jobs behind the head that this call is likely to take.
local function headOf(line)
  local field = encode(">I6", line.first)
  if jobs[field] == nil then
    local fields, share = { field }, (wanted - #taken) / (#front - head + 1)
    for i = 2, min(line.last - line.first + 1, share) do
      fields[i] = encode(">I6", line.first + i - 1)
    end
    loadJobs(fields)
  end
  return jobs[field]
end

local function serve(ask)
  local count, bytes, served = 0, 0, {}
  while count < ask.max and front[head] do
    local line = front[head]
    local job = headOf(line)
    if count > 0 and bytes + job.size > ask.maxBytes then
      break
    end
    -- An expired job is left over from a backlog, and a blocked line from before keyConcurrency was lowered.
    -- The next call finds either one cleared away.
    if isExpired(job) or isBlocked(line) or #taken == wanted then
      currentJob(job.field)
      cutShort = true
      break
    end
    reserve(job, ask.ttrMs, nonce)
    toBack(line)
    count, bytes, head, taken[#taken + 1] = count + 1, bytes + job.size, head + 1, job
    if ask.round == 1 then
      served[count] = line
    else
      rejoin(line)
    end
  end
  for _, line in ipairs(served) do
    rejoin(line)
  end
  takenBytes = takenBytes + bytes
  return count
end

local function nextDueMs()
  if paused then
    return queue.pausedUntil == NEVER and -1 or queue.pausedUntil - now
  end
  if cutShort or backlog then
    return 0
  end
  -- Only blocked lines are left. If keyConcurrency was raised, loading them is enough to have them filed again.
  local blocked = queue.ready > 0 and linesBetween("[" .. firstBlocked, "+", 1)[1]
  if blocked and not isBlocked(blocked) then
    linesBetween("[" .. firstBlocked, "+", SLICE)
    return 0
  end
  findDueAt()
  -- The ttl of a job that awaits its retry frees its slot.
  local dueAt = min(queue.dueAt, rules.keyConcurrency > 0 and queue.delayed > 0 and firstTime(expiringKey) or NEVER)
  return dueAt == NEVER and -1 or dueAt - now
end

local counts = {}
for i, ask in ipairs(asks) do
  cutShort = cutShort or takenBytes >= MAX_BYTES
  counts[i] = cutShort and 0 or serve(ask)
end
return finish({ counts, showJobs(taken), counts[#asks] == 0 and nextDueMs() or -1 })
