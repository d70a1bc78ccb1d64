-- A job is a head in the hash `heads` and a content in `contents`, both under its sequence number. record.ts reads and
-- writes the same layouts. Lua hashes every string that it makes, so all that no rule needs is in the content, which
-- scripts pass on whole and never change.
--
-- A head starts with what never changes: FIXED, and OPTIONS if it has any. HISTORY and the reason follow once there is
-- more to say than "ready since its put".
--
-- A lot is `count` plain jobs whose numbers follow each other and whose heads are equal. One table stands for them
-- all, so the rules run once for a whole batch. Plain means without options and with a small body.
--#include queue
--#include writes

local FIXED = ">I6I4I6BB"
local OPTIONS = ">I4I6I6Bc0Bc0"
local HISTORY = ">BBI4I4I4I6I6I6I6I7d"

local READY, DELAYED, RESERVED, BURIED, COMPLETED, CANCELLED, DROPPED = 0, 1, 2, 3, 4, 5, 6
local NO_SLOT, SLOT, NEW_SLOT = 0, 1, 2
local NO_OPTIONS = { maxAttempts = 0, ttlMs = 0, keepMs = 0, key = "", unique = "" }

local headsKey, contentsKey = base .. "heads", base .. "contents"
-- What has been read, by sequence number. The head of a job that doesn't exist is `false`.
local heads, contents = {}, {}

local function decodeJob(sequence, head)
  local createdAt, priority, ttrMs, isLarge, hasOptions, at = decode(FIXED, head)
  local options, expiresAt = NO_OPTIONS, 0
  if hasOptions == 1 then
    local maxAttempts, ttlMs, keepMs, key, unique, after = decode(OPTIONS, head, at)
    options = { maxAttempts = maxAttempts, ttlMs = ttlMs, keepMs = keepMs, key = key, unique = unique }
    expiresAt, at = ttlMs > 0 and createdAt + ttlMs or 0, after
  end
  local fixedLength = at - 1
  local state, slot, attempts, tries, readyAt, endsAt, leaseMs, receipt, progress, reason =
    READY, NO_SLOT, 0, 0, createdAt, 0, 0, 0, -1, ""
  if #head > fixedLength then
    state, slot, priority, attempts, tries, readyAt, endsAt, leaseMs, expiresAt, receipt, progress, at =
      decode(HISTORY, head, at)
    if at <= #head then
      reason = sub(head, at)
    end
  end
  return {
    sequence = sequence,
    count = 1,
    head = head,
    fixedLength = fixedLength,
    createdAt = createdAt,
    ttrMs = ttrMs,
    isLarge = isLarge == 1,
    options = options,
    state = state,
    slot = slot,
    priority = priority,
    attempts = attempts,
    -- Deliveries since the put or the last kick.
    tries = tries,
    readyAt = readyAt,
    -- When its reservation runs out, or when it was buried.
    endsAt = endsAt,
    leaseMs = leaseMs,
    expiresAt = expiresAt,
    receipt = receipt,
    progress = progress,
    reason = reason,
  }
end

local function encodeJob(job)
  local fixed = #job.head == job.fixedLength and job.head or sub(job.head, 1, job.fixedLength)
  job.head = fixed
    .. encode(HISTORY, job.state, job.slot, job.priority, job.attempts, job.tries, job.readyAt, job.endsAt,
      job.leaseMs, job.expiresAt, job.receipt, job.progress)
    .. job.reason
  if job.options.keepMs > 0 then
    effects.changed[job.sequence] = true
  end
  return job.head
end

local function lastOf(job)
  return job.sequence + job.count - 1
end

local function saveJob(job)
  local head = encodeJob(job)
  local command, at = gather("HSET", headsKey, 2 * job.count)
  for sequence = job.sequence, lastOf(job) do
    heads[sequence] = head
    command[at], command[at + 1], at = encode(">I6", sequence), head, at + 2
  end
end

local function deleteJob(job)
  local ofHeads, headsAt = gather("HDEL", headsKey, job.count)
  local ofContents, contentsAt = gather("HDEL", contentsKey, job.count)
  for i = 0, job.count - 1 do
    local field = encode(">I6", job.sequence + i)
    heads[job.sequence + i], ofHeads[headsAt + i], ofContents[contentsAt + i] = false, field, field
  end
end

-- Reads many jobs in one call, ahead of `loadJob` and `loadContent`.
local function readJobs(sequences, withContents)
  for before = 0, #sequences - 1, MAX_ARGUMENTS do
    local fields = {}
    for i = 1, min(#sequences - before, MAX_ARGUMENTS) do
      fields[i] = encode(">I6", sequences[before + i])
    end
    local foundHeads = call("HMGET", headsKey, unpack(fields))
    local foundContents = withContents and call("HMGET", contentsKey, unpack(fields))
    for i = 1, #fields do
      local sequence = sequences[before + i]
      heads[sequence] = foundHeads[i]
      if withContents then
        contents[sequence] = foundContents[i]
      end
    end
  end
end

local function loadJob(sequence)
  if heads[sequence] == nil then
    readJobs({ sequence })
  end
  return heads[sequence] and decodeJob(sequence, heads[sequence])
end

-- Loops over a lot look in `contents` first, which saves them a call for each job.
local function loadContent(sequence)
  if not contents[sequence] then
    contents[sequence] = call("HGET", contentsKey, encode(">I6", sequence))
  end
  return contents[sequence]
end

local function bodyBytes(sequence)
  return (decode(">I4", contents[sequence] or loadContent(sequence)))
end

-- Makes a lot of a job and those behind it that have been read, as far as `last`.
local function widen(job, last)
  if job.options == NO_OPTIONS and not job.isLarge then
    local sequence, head = job.sequence, job.head
    while sequence < last and heads[sequence + 1] == head do
      sequence = sequence + 1
    end
    job.count = sequence - job.sequence + 1
  end
end

-- A large body has a key of its own, named for the job's id, and never passes through a script.
local function bodySuffix(job)
  return string.format("body|%012x%012x", job.createdAt, job.sequence)
end

-- Jobs as an answer carries them: for each lot its first sequence number and its head, then each job's content.
local function showJobs(lots)
  local shown, length = {}, 0
  for _, job in ipairs(lots) do
    shown[length + 1], shown[length + 2], length = job.sequence, job.head, length + 2
    for sequence = job.sequence, lastOf(job) do
      length = length + 1
      shown[length] = contents[sequence] or loadContent(sequence)
    end
  end
  return shown
end
