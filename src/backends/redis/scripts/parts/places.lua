-- Where a job is filed in each state. `enter` and `leave` are the only ways in and out, so the counts stay true.
--
-- `delayed`, `reserved`, `buried` and `expiring` are sorted sets of (time, sequence).
--#include lines

local STATE_NAMES = { [READY] = "ready", [DELAYED] = "delayed", [RESERVED] = "reserved", [BURIED] = "buried" }
local stateKeys = { [DELAYED] = base .. "delayed", [RESERVED] = base .. "reserved", [BURIED] = base .. "buried" }
local expiringKey = base .. "expiring"

-- By how much this call changes the number of jobs that became ready in each tenth of a second.
local ageChanges = {}

local function timeOf(job)
  return job.state == DELAYED and job.readyAt or job.endsAt
end

local function enter(job, state)
  local name = STATE_NAMES[state]
  job.state, queue[name] = state, queue[name] + job.count
  if state == READY then
    addToLine(job)
    local tenth = job.readyAt - job.readyAt % 100
    ageChanges[tenth] = (ageChanges[tenth] or 0) + job.count
  else
    local time = timeOf(job)
    local command, at = gather("ZADD", stateKeys[state], 2 * job.count)
    -- A small sorted set is searched from its front, so the last goes in first.
    for sequence = lastOf(job), job.sequence, -1 do
      command[at], command[at + 1], at = "0", encode(">I6I6", time, sequence), at + 2
    end
    if state ~= BURIED and time < queue.dueAt then
      queue.dueAt, effects.wake = time, true
    end
  end
  if job.expiresAt > 0 and state <= DELAYED then
    write("ZADD", expiringKey, "0", encode(">I6I6", job.expiresAt, job.sequence))
    queue.expiryAt = min(queue.expiryAt, job.expiresAt)
    -- Its expiry would free a slot, so waiters must learn when that is.
    effects.wake = effects.wake or job.slot ~= NO_SLOT
  end
end

local function leave(job)
  local state = job.state
  local name = STATE_NAMES[state]
  queue[name] = queue[name] - job.count
  if state == READY then
    takeFromLine(job)
    local tenth = job.readyAt - job.readyAt % 100
    ageChanges[tenth] = (ageChanges[tenth] or 0) - job.count
  else
    local time = timeOf(job)
    local command, at = gather("ZREM", stateKeys[state], job.count)
    for sequence = job.sequence, lastOf(job) do
      command[at], at = encode(">I6I6", time, sequence), at + 1
    end
  end
  if job.expiresAt > 0 and state <= DELAYED then
    write("ZREM", expiringKey, encode(">I6I6", job.expiresAt, job.sequence))
  end
end

local function sequencesOf(members)
  local sequences = {}
  for i = 1, #members do
    sequences[i] = decode(">I6", members[i], 7)
  end
  return sequences
end

-- The earliest time in a sorted set whose members start with one.
local function firstTime(key)
  local member = call("ZRANGE", key, "0", "0")[1]
  return member and decode(">I6", member) or NEVER
end

local function saveAges()
  for tenth, change in pairs(ageChanges) do
    if change ~= 0 then
      local field = encode(">I6", tenth)
      local count = redis.call("HINCRBY", base .. "ageCounts", field, digits(change))
      if count == 0 then
        redis.call("HDEL", base .. "ageCounts", field)
        write("ZREM", base .. "ages", field)
      elseif count == change then
        write("ZADD", base .. "ages", "0", field)
      end
    end
  end
  ageChanges = {}
end
