-- Writes records, changes and deletes jobs, and puts a group: all of it or nothing.
--
-- Takes    records, changes, deletes as items of settle.lua, a group with what put.lua takes beside it, and the
--          channel for announcements
-- Answers  what `groups.store` does
local records = require("records")

local function refusalOfDeletes(queue, items)
  local receipts = require("receipts")
  receipts.readAhead(queue, items)
  for _, item in ipairs(items) do
    local sequence = item.sequence
    while sequence < item.sequence + item.count do
      local refusal, job = receipts.refusalOf(queue, item, sequence)
      if refusal then
        return refusal
      end
      sequence = sequence + job.count
    end
  end
end

local function refusalOf(queue, operation)
  if not records.areAsExpected(operation.records) then
    return "record_changed"
  end
  if operation.changes[1] then
    require("edits").readAhead(queue, operation.changes)
  end
  for i, change in ipairs(operation.changes) do
    local refusal = require("edits").refusalOf(queue, change)
    if refusal then
      return refusal .. " " .. (i - 1)
    end
  end
  return operation.deletes[1] and refusalOfDeletes(queue, operation.deletes)
end

local function idsOf(lots)
  local ids = {}
  for _, lot in ipairs(lots) do
    local first = lot.original or lot
    for sequence = first.sequence, first.sequence + lot.count - 1 do
      ids[#ids + 1] = string.format("\n%012x%012x", first.putAt, sequence)
    end
  end
  return ids
end

-- Removals come first, so that each kind of command can gather.
local function writeRecords(queue, operation, lots)
  local ids
  for _, write in ipairs(operation.records) do
    if not write.version then
      records.write(queue, write.shard, write.address)
    end
  end
  for _, write in ipairs(operation.records) do
    local value, span = write.valueAt and ARGV[operation.attachedAt + write.valueAt], write.appendIds
    if span then
      ids = ids or idsOf(lots)
      value = value .. table.concat(ids, "", span.first + 1, span.first + span.count)
    end
    if write.version then
      records.write(queue, write.shard, write.address, write.version, write.dueAt, value)
    end
    if write.announce then
      redis.call("PUBLISH", operation.channel, write.address)
    end
  end
end

return function(queue, operation)
  local attachedAt, group = operation.attachedAt, operation.group
  local lots = refusalOf(queue, operation) or group[1] and require("groups").admit(queue, group, operation) or group
  if type(lots) == "string" then
    queue.repeats = nil
    return lots
  end

  writeRecords(queue, operation, lots)
  for _, change in ipairs(operation.changes) do
    -- While the checks caught up with time, a job that fell due may have pushed this one out.
    local job = require("jobs").load(queue, change.sequence)
    if job then
      require("edits").make(queue, job, change, attachedAt)
    end
  end
  if operation.deletes[1] then
    require("settle")(queue, { items = operation.deletes, attachedAt = attachedAt })
  end
  local answer = lots[1] and require("groups").store(queue, lots, attachedAt) or {}
  if queue.repeats then
    require("repeats").save(queue)
  end
  return answer
end
