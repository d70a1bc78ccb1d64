-- Serves asks for jobs, in order.
--
-- ARGV[2]  a nonce for the receipts, how many jobs are wanted in all and how many from any one line; then for each
--          ask: most jobs, most bytes, ttr or 0, and 1 for a round
-- Answer   { how many jobs each ask got, the jobs, and if the last ask is not full, ms until something is due or -1 },
--          or nothing if the call is late
--#include finish

-- After a stall the jobs would reach nobody. A gateway that is still waiting asks again.
if now >= deadline then
  return finish()
end

local MAX_JOBS, MAX_BYTES = 1000, 16 * 2 ^ 20

local nonce, wanted, wantedOfLine, at = decode(">I6I6I6", ARGV[2])
wanted = min(wanted, MAX_JOBS)

local paused = queue.pausedUntil > now
local firstBlocked = encode(">I5", BEHIND)
local lots, takenJobs, takenBytes, cutShort = {}, 0, 0, false

-- The front of the index, from `place` on, kept in order as jobs are taken. With as many lines as jobs are wanted,
-- one that is still untouched always comes before any line that was left out.
local front = (paused or queue.ready == 0) and {} or linesBetween("-", "(" .. firstBlocked, wanted)
local place = 1

local function rejoin(line)
  if line.ready == 0 or isBlocked(line) then
    return
  end
  local priority, low, high = line.rank % BEHIND, place, #front + 1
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

-- Reads the jobs that this call is likely to take from these lines.
local function readAhead(someLines)
  local sequences, count = {}, 0
  local share = max(1, min(wantedOfLine, (wanted - takenJobs) / (#front - place + 1)))
  for _, line in ipairs(someLines) do
    local most = rules.keyConcurrency > 0 and line.key ~= "" and min(share, rules.keyConcurrency) or share
    for sequence = line.first, min(line.last, line.first + most - 1) do
      count = count + 1
      sequences[count] = sequence
    end
  end
  readJobs(sequences, true)
end

local function serve(maxJobs, maxBytes, ttrMs, isRound)
  local count, bytes, served = 0, 0, {}
  while count < maxJobs and front[place] do
    local line = front[place]
    if not contents[line.first] then
      readAhead({ line })
    end
    local job = loadJob(line.first)
    -- An expired job is left over from a backlog, and a blocked line from before keyConcurrency was lowered.
    -- The next call finds either one cleared away.
    if isExpired(job) or isBlocked(line) or takenJobs == wanted then
      currentJob(job.sequence)
      cutShort = true
      break
    end
    -- A line that is alone has turn after turn.
    if not isRound and place == #front then
      widen(job, min(line.last, line.first + min(maxJobs - count, wanted - takenJobs) - 1))
    end
    for sequence = job.sequence, lastOf(job) do
      local withIt = bytes + bodyBytes(sequence)
      if count > 0 and withIt > maxBytes then
        job.count = sequence - job.sequence
        break
      end
      count, bytes = count + 1, withIt
    end
    if job.count == 0 then
      break
    end
    reserve(job, ttrMs, nonce)
    toBack(line)
    place, takenJobs, lots[#lots + 1] = place + 1, takenJobs + job.count, job
    if isRound then
      served[count] = line
    else
      rejoin(line)
    end
  end
  for i = 1, #served do
    rejoin(served[i])
  end
  takenBytes = takenBytes + bytes
  return count
end

local function nextDueMs()
  if paused then
    return queue.pausedUntil == NEVER and -1 or queue.pausedUntil - now
  end
  if cutShort or backlog or front[place] then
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

readAhead(front)
local counts, isFull = {}, true
while at <= #ARGV[2] do
  local maxJobs, maxBytes, ttrMs, round, after = decode(">I4dI6B", ARGV[2], at)
  cutShort = cutShort or takenBytes >= MAX_BYTES
  local count = cutShort and 0 or serve(maxJobs, min(maxBytes, MAX_BYTES), ttrMs, round == 1)
  at, counts[#counts + 1], isFull = after, count, count == maxJobs
end
return finish({ counts, showJobs(lots), isFull and -1 or nextDueMs() })
