-- Idempotency records. One holds all that was put under its key: for each position, the job's id and a digest.
--#include kept

local ORIGINAL = ">I2c12Bc0"

local keyRecords = {}

-- Its `originals` are by position, each an id and then a digest.
local function loadRepeats(scopedKey)
  local record = keyRecords[scopedKey]
  if not record then
    local stored, at = redis.call("GET", base .. "once|" .. scopedKey) or "", 1
    record = { originals = {}, parts = { stored } }
    while at <= #stored do
      local position, id, digest, after = decode(ORIGINAL, stored, at)
      record.originals[position], at = id .. digest, after
    end
    keyRecords[scopedKey] = record
  end
  return record
end

local function addRepeat(once, id)
  local record = once.record
  record.originals[once.position], record.windowMs = id .. once.digest, once.windowMs
  record.parts[#record.parts + 1] = encode(ORIGINAL, once.position, id, #once.digest, once.digest)
end

local function saveRepeats()
  for scopedKey, record in pairs(keyRecords) do
    if record.windowMs then
      keep("once|" .. scopedKey, now + record.windowMs, table.concat(record.parts))
    end
  end
end
