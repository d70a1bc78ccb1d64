-- Takes a queue of format 1 a slice further to format 2. The first slice changes the format's number, so that jobgate
-- 0.1.0 refuses the queue from then on. Until the last, the state's note `upgrade` tells how far it is, and the queue
-- takes no other operation. Any gateway can go on from there.
--
-- Takes    a shard, a queue and its rules
-- Answers  { 1 if there is more to do, else 0 }
local jobs, lines, queues, writes = require("jobs"), require("lines"), require("queue"), require("writes")

local SLICE = 500

-- Each step does a slice, and gives where to go on, or nil when it is done.

local function moveIndex(queue)
  local members, keys = redis.call("ZPOPMIN", queue.base .. "index", SLICE), {}
  for i = 1, #members, 2 do
    keys[#keys + 1] = string.sub(members[i], 13)
  end
  lines.read(queue, keys)
  for _, key in ipairs(keys) do
    lines.load(queue, key)
  end
  return #keys == SLICE and "" or nil
end

-- In format 1, a job took a slot only while its queue had a limit.
local function giveSlots(queue, after)
  local sequences, positions = require("times").between(queue, "reserved", "(" .. after, "+", SLICE)
  jobs.read(queue, sequences)
  for _, sequence in ipairs(sequences) do
    local job = jobs.load(queue, sequence)
    if job.details.key and not job.details.slot then
      local line = lines.load(queue, job.details.key)
      job.details.slot, line.slots = "new", line.slots + 1
      jobs.save(queue, job)
    end
  end
  return positions[SLICE]
end

local function listOutcomes(queue, after)
  local entries = redis.call("ZRANGEBYLEX", queue.base .. "kept", "(" .. after, "+", "LIMIT", "0", SLICE)
  for _, entry in ipairs(entries) do
    local sequence = tonumber(string.match(entry, "^outcome|(%d+)$", 7))
    local expiresAt = struct.unpack(">I6", entry)
    local job = sequence and expiresAt > queue.now and require("outcomes").load(queue, sequence)
    if job then
      writes.add("ZREM", queue.base .. "kept", entry)
      job.endsAt = expiresAt - job.details.keepMs
      require("outcomes").keep(queue, job)
    end
  end
  return entries[SLICE]
end

local STEPS = { moveIndex, giveSlots, listOutcomes }

local function begin(queue)
  require("format1").readState(queue.stored, queue)
  queue.lineRecord = redis.call("HGET", queue.base .. "lines", "") or ""
  redis.call("HDEL", queue.base .. "lines", "")
  queue.notes.upgrade, queue.notes.filedFor = { step = 1, after = "" }, queue.rules.keyLimits
end

return function(operation)
  local queue, format = queues.open(operation.shard, operation.queue, operation.rules)
  if format == 1 then
    begin(queue)
  elseif format ~= queues.FORMAT then
    return "format " .. format
  end
  local progress = queue.notes.upgrade
  if not progress then
    return { 0 }
  end
  -- Lines that another gateway filed by other limits must be filed again afterwards.
  if queue.notes.filedFor ~= queue.rules.keyLimits then
    queue.notes.filedFor = "disputed"
  end
  repeat
    local after = STEPS[progress.step](queue, progress.after)
    progress.step, progress.after = after and progress.step or progress.step + 1, after or ""
  until after or not STEPS[progress.step]
  queue.notes.upgrade = STEPS[progress.step] and progress
  queue.indexedAt = 0
  require("section").close(queue)
  -- It stays among the due queues, so that the work is finished even if this gateway dies.
  if queue.notes.upgrade then
    redis.call("ZADD", queue.shard .. "|due", "0", queue.name)
  end
  return { queue.notes.upgrade and 1 or 0 }
end
