-- The changes of docs/rules.md that more than one script makes. Each takes a job that is in a state, and leaves
-- it in another one, saved. A lot of several jobs is only ever put, reserved or completed.
--#include places
--#include kept

local DAY_MS = 86400000
local uniqueKey = base .. "unique"

-- Lengths keep ("a", "bc") apart from ("ab", "c").
local function scoped(key, value)
  return encode("Bc0Bc0", #key, key, #value, value)
end

-- The hash `unique` holds the sequence number of the last job that was put with each such value.
local function uniqueField(job)
  return job.options.unique ~= "" and scoped(job.options.key, job.options.unique)
end

local function freeUnique(job)
  local unique = uniqueField(job)
  if unique and call("HGET", uniqueKey, unique) == digits(job.sequence) then
    write("HDEL", uniqueKey, unique)
  end
end

local function freeSlot(job)
  if job.slot ~= NO_SLOT then
    local line = loadLine(job.options.key)
    job.slot, line.slots = NO_SLOT, line.slots - 1
  end
end

local function isOutOfAttempts(job)
  local limit = job.options.maxAttempts > 0 and job.options.maxAttempts or rules.maxAttempts
  return limit > 0 and job.tries >= limit
end

local function isExpired(job)
  return job.expiresAt > 0 and job.expiresAt <= now
end

local function keepOutcome(job, result)
  local number, expiresAt, head = digits(job.sequence), now + job.options.keepMs, encodeJob(job)
  keep("outcome|" .. number, expiresAt, encode(">I4", #head) .. head .. loadContent(job.sequence))
  if job.isLarge then
    keep(bodySuffix(job), expiresAt)
  end
  if result then
    keep("result|" .. number, expiresAt, result)
  end
end

local function remove(job, outcome, result)
  leave(job)
  freeSlot(job)
  freeUnique(job)
  job.state = outcome
  if outcome == DROPPED then
    queue.dropped, queue.droppedUntil, effects.dropped = queue.dropped + 1, now + DAY_MS, effects.dropped + 1
  end
  if job.options.keepMs > 0 then
    keepOutcome(job, result)
  elseif job.isLarge then
    redis.call("DEL", base .. bodySuffix(job))
  end
  deleteJob(job)
end

local function trim(job)
  if rules.maxPerKey > 0 and job.options.key ~= "" then
    local line = loadLine(job.options.key)
    if line.ready - line.holders > rules.maxPerKey then
      remove(loadJob(leastUrgent(line)), DROPPED)
    end
  end
end

-- `nonce` is a random number below 2^36.
local function reserve(job, ttrMs, nonce)
  leave(job)
  if job.slot ~= NO_SLOT then
    job.slot = SLOT
  elseif rules.keyConcurrency > 0 and job.options.key ~= "" then
    local line = loadLine(job.options.key)
    job.slot, line.slots = NEW_SLOT, line.slots + 1
  end
  job.attempts, job.tries, job.progress = job.attempts + 1, job.tries + 1, -1
  -- The receipt ends in the number of tries, from which a gateway works out the backoff before it sends a release.
  job.receipt = nonce * 2 ^ 16 + (job.tries < 65535 and job.tries or 65535)
  job.leaseMs = ttrMs > 0 and ttrMs or job.ttrMs > 0 and job.ttrMs or rules.ttrMs
  job.endsAt = now + job.leaseMs
  enter(job, RESERVED)
  saveJob(job)
end

local function bury(job, reason, at, priority)
  leave(job)
  freeSlot(job)
  job.reason, job.endsAt, job.priority = reason, at, priority or job.priority
  effects.buried = effects.buried + 1
  enter(job, BURIED)
  saveJob(job)
end

-- Puts a job that is reserved or delayed back to wait.
local function requeue(job, state, readyAt)
  leave(job)
  job.readyAt = readyAt
  enter(job, state)
  saveJob(job)
end

local function kick(job)
  leave(job)
  job.tries, job.readyAt = 0, now
  job.expiresAt = job.options.ttlMs > 0 and now + job.options.ttlMs or 0
  enter(job, READY)
  saveJob(job)
end
