-- Runs the operations of one queue, reading its state once and writing it once.
--
-- Reply  { the counts of effects or false, each operation's answer }, or why the queue can't be used
local call, queues = require("call"), require("queue")

-- Moves a slice of what is due, and tells whether more is.
local function catchUp(queue)
  local now, notes = queue.now, queue.notes
  if queue.keys == 0 then
    notes.filedFor, notes.refileAfter = queue.rules.keyLimits, nil
  end
  local keysAreDue = notes.filedFor ~= queue.rules.keyLimits or notes.refileAfter or (notes.restUntil or now + 1) <= now
  return (queue.dueAt <= now or queue.expiryAt <= now or keysAreDue) and require("due").catchUp(queue)
end

-- The parts that were used write what they have kept back.
local function close(queue)
  local line = queue.line
  if queue.touchedLines or (line and (queue.keys > 0 or line.place ~= "")) then
    require("index").save(queue)
  end
  if queue.line then
    queue.lineRecord = require("lines").encode(queue, queue.line) or ""
  end
  if queue.ageChanges or queue.ageCount < 0 then
    require("ages").save(queue)
  end
  if queue.newlyKept then
    require("kept").save(queue)
  end
  if queue.writtenKinds then
    require("records").save(queue)
  end
  queues.save(queue)

  if queue.wakesWaiters then
    redis.call("PUBLISH", queue.shard .. queue.name, "")
  end
  if queue.followed then
    for sequence in pairs(queue.followed) do
      redis.call("PUBLISH", string.format("%s%d", queue.base, sequence), "")
    end
  end
end

local function run(section)
  local queue, format = queues.open(section.shard, section.queue, call.rules[section.rules])
  if format ~= queues.FORMAT then
    return "format " .. format
  elseif queue.notes.upgrade then
    return "format 1"
  end

  local reply = { false }
  for i, operation in ipairs(section.operations) do
    queue.isBehind = not operation.precedesTime and catchUp(queue)
    if operation.needsRoom and call.isFull then
      reply[i + 1] = "full"
    elseif operation.uploads then
      reply[i + 1] = require("bodies").withUploads(queue, operation, require(operation.name))
    else
      reply[i + 1] = require(operation.name)(queue, operation)
    end
  end
  -- A job may have come back after its ttl.
  if queue.expiryAt <= queue.now and not section.operations[1].precedesTime then
    catchUp(queue)
  end
  close(queue)
  reply[1] = queue.effects or false
  return reply
end

return { run = run, close = close }
