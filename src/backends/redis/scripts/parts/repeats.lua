-- Idempotency records. One holds all that was put under its key, lot by lot: the first position, the first job's id
-- and each job's digest.
--#include kept

local LOT = ">I2I6I6I2c0"
local DIGEST_BYTES = 6

local keyRecords = {}

-- Files a lot under each of its positions.
local function cover(lots, lot)
  for position = lot.position, lot.position + #lot.digests / DIGEST_BYTES - 1 do
    lots[position] = lot
  end
end

local function loadRepeats(scopedKey)
  local record = keyRecords[scopedKey]
  if not record then
    local stored, at = redis.call("GET", base .. "once|" .. scopedKey) or "", 1
    record = { lots = {}, parts = { stored } }
    while at <= #stored do
      local lot = {}
      lot.position, lot.createdAt, lot.sequence, lot.digests, at = decode(LOT, stored, at)
      cover(record.lots, lot)
    end
    keyRecords[scopedKey] = record
  end
  return record
end

-- The time of put and the sequence number of the job that a lot has at this position, if it has this digest.
local function originalIn(lot, position, digest)
  local offset = position - lot.position
  if sub(lot.digests, offset * DIGEST_BYTES + 1, (offset + 1) * DIGEST_BYTES) == digest then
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
