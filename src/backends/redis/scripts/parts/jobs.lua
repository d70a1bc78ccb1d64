-- A job is one record in the hash `jobs`, under its sequence number. record.ts reads and writes the same layout.
--
-- The first part never changes: FIXED, the content type, OPTIONS and meta if it has any, and a small body.
-- HISTORY and the reason follow once there is more to say than "ready since its put".
--#include queue
--#include writes

local FIXED = ">I6I4I6I4BI2"
local OPTIONS = ">I4I6I6Bc0Bc0"
local HISTORY = ">BBI4I4I4I6I6I6I6I7d"
local INLINE_BYTES = 2048

local READY, DELAYED, RESERVED, BURIED, COMPLETED, CANCELLED, DROPPED = 0, 1, 2, 3, 4, 5, 6
local NO_SLOT, SLOT, NEW_SLOT = 0, 1, 2
local NO_OPTIONS = { maxAttempts = 0, ttlMs = 0, keepMs = 0, key = "", unique = "" }

local jobsKey = base .. "jobs"
-- By field. A job that doesn't exist, or has ended in this call, is `false`.
local jobs = {}

local function decodeJob(field, sequence, record)
  local createdAt, priority, ttrMs, size, typeLength, optionsLength, at = decode(FIXED, record)
  local options, expiresAt = NO_OPTIONS, 0
  at = at + typeLength
  if optionsLength > 0 then
    local maxAttempts, ttlMs, keepMs, key, unique = decode(OPTIONS, record, at)
    options = { maxAttempts = maxAttempts, ttlMs = ttlMs, keepMs = keepMs, key = key, unique = unique }
    expiresAt = ttlMs > 0 and createdAt + ttlMs or 0
  end
  local fixedLength = at - 1 + optionsLength + (size <= INLINE_BYTES and size or 0)
  local state, slot, attempts, tries, readyAt, endsAt, leaseMs, receipt, progress, reason =
    READY, NO_SLOT, 0, 0, createdAt, 0, 0, 0, -1, ""
  if #record > fixedLength then
    state, slot, priority, attempts, tries, readyAt, endsAt, leaseMs, expiresAt, receipt, progress, at =
      decode(HISTORY, record, fixedLength + 1)
    if at <= #record then
      reason = sub(record, at)
    end
  end
  return {
    field = field,
    sequence = sequence,
    record = record,
    fixedLength = fixedLength,
    createdAt = createdAt,
    ttrMs = ttrMs,
    size = size,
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
  local fixed = #job.record == job.fixedLength and job.record or sub(job.record, 1, job.fixedLength)
  job.record = fixed
    .. encode(HISTORY, job.state, job.slot, job.priority, job.attempts, job.tries, job.readyAt, job.endsAt,
      job.leaseMs, job.expiresAt, job.receipt, job.progress)
    .. job.reason
  if job.options.keepMs > 0 then
    effects.changed[job.sequence] = true
  end
  return job.record
end

local function saveJob(job)
  write("HSET", jobsKey, job.field, encodeJob(job))
end

local function loadJobs(fields)
  for first = 1, #fields, MAX_ARGUMENTS do
    local records = call("HMGET", jobsKey, unpack(fields, first, min(#fields, first + MAX_ARGUMENTS - 1)))
    for i = 1, #records do
      local field = fields[first + i - 1]
      if jobs[field] == nil then
        jobs[field] = records[i] and decodeJob(field, decode(">I6", field), records[i])
      end
    end
  end
end

local function loadJob(field)
  if jobs[field] == nil then
    loadJobs({ field })
  end
  return jobs[field]
end

-- A large body has a key of its own, named for the job's id, and never passes through a script.
local function bodySuffix(job)
  return string.format("body|%012x%012x", job.createdAt, job.sequence)
end

-- Jobs as an answer carries them: all their fields in one string, then each record.
local function showJobs(list)
  local shown, fields = { "" }, {}
  for i = 1, #list do
    fields[i], shown[i + 1] = list[i].field, list[i].record
  end
  shown[1] = table.concat(fields)
  return shown
end
