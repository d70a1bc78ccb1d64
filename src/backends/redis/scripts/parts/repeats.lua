-- Idempotency records. One holds all that was put under its key, lot by lot: the first position, the first job's id
-- and each job's digest.
--#include kept

local LOT = ">I2I6I6I2c0"
local DIGEST_BYTES = 6

local keyRecords = {}

local function jobsIn(lot)
  return #lot.digests / DIGEST_BYTES
end

local function digestAt(digests, offset)
  return sub(digests, offset * DIGEST_BYTES + 1, (offset + 1) * DIGEST_BYTES)
end

-- Files a lot under each of its positions.
local function cover(lots, lot)
  for position = lot.position, lot.position + jobsIn(lot) - 1 do
    lots[position] = lot
  end
end

local function loadRepeats(scopedKey)
  local record = keyRecords[scopedKey]
  if not record then
    local stored, at = redis.call("GET", base .. "once|" .. scopedKey) or "", 1
    record = { lots = {}, parts = { stored }, unusedFrom = 0 }
    while at <= #stored do
      local lot = {}
      lot.position, lot.createdAt, lot.sequence, lot.digests, at = decode(LOT, stored, at)
      cover(record.lots, lot)
      record.unusedFrom = max(record.unusedFrom, lot.position + jobsIn(lot))
    end
    keyRecords[scopedKey] = record
  end
  return record
end

-- Gives the lots in which these jobs are to be judged: one if none can be a repeat, else one for each.
local function claim(record, position, digests, windowMs)
  local whole = { record = record, position = position, digests = digests, windowMs = windowMs }
  local lots = { whole }
  if position < record.unusedFrom then
    for i = 0, jobsIn(whole) - 1 do
      lots[i + 1] = { record = record, position = position + i, digests = digestAt(digests, i), windowMs = windowMs }
    end
  end
  record.unusedFrom = max(record.unusedFrom, position + jobsIn(whole))
  return lots
end

-- The time of put and the sequence number of the job that a lot has at this position, if it has this digest.
local function originalIn(lot, position, digest)
  local offset = position - lot.position
  if digestAt(lot.digests, offset) == digest then
    return { createdAt = lot.createdAt, sequence = lot.sequence + offset }
  end
end

local function addRepeats(lot)
  local record = lot.record
  cover(record.lots, lot)
  record.windowMs = lot.windowMs
  record.parts[#record.parts + 1] = encode(LOT, lot.position, lot.createdAt, lot.sequence, #lot.digests, lot.digests)
end

local function saveRepeats()
  for scopedKey, record in pairs(keyRecords) do
    if record.windowMs then
      keep("once|" .. scopedKey, now + record.windowMs, table.concat(record.parts))
    end
  end
end
