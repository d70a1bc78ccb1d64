-- A queue's state: one string that holds all that a plain queue needs besides its jobs. Its other keys are the
-- state's name, "|" and a suffix.
--
-- The string has the fields of STATE, the line of jobs without a key, and then `notes`, a MessagePack map of whatever
-- most queues lack. A new field goes there.
local call, writes = require("call"), require("writes")

local FORMAT = 2
local STATE = ">BI6I7I7I4I4I4I4I4I4I6I6I6I6I4Bc0"
local NEVER = 2 ^ 48 - 1

-- Gives the queue and the format that it is stored in. In any other format than FORMAT, it reads as empty.
local function open(shard, name, rules)
  local key = shard .. name
  local stored = redis.call("GET", key)
  -- Starting at the microsecond keeps ids apart when a queue is emptied and used again within one millisecond.
  local sequence, createdAt, backTurn = call.lastSequence or call.microsecond, 0, 2 ^ 52
  local ready, delayed, reserved, buried, pending, keys = 0, 0, 0, 0, 0, 0
  local dueAt, expiryAt, indexedAt, ageTenth, ageCount, lineRecord, notes = NEVER, NEVER, NEVER, 0, 0, "", nil
  local format, notesAt = stored and string.byte(stored) or FORMAT, nil
  if not stored or format ~= FORMAT then
    createdAt = call.now * 1000 + call.microsecond % 1000
  else
    format, sequence, createdAt, backTurn, ready, delayed, reserved, buried, pending, keys, dueAt, expiryAt, indexedAt,
      ageTenth, ageCount, lineRecord, notesAt = struct.unpack(STATE, stored)
    notes = notesAt <= #stored and cmsgpack.unpack(string.sub(stored, notesAt))
  end
  return {
    shard = shard,
    name = name,
    base = key .. "|",
    rules = rules,
    now = call.now,
    stored = stored,
    heldJobs = ready + delayed + reserved + buried + pending > 0,
    -- In microseconds. It tells this life of the queue from earlier ones, whose sequence numbers may come again.
    createdAt = createdAt,
    sequence = sequence,
    backTurn = backTurn,
    ready = ready,
    delayed = delayed,
    reserved = reserved,
    buried = buried,
    pending = pending,
    keys = keys,
    -- No delay or reservation ends before `dueAt`, and no ttl before `expiryAt`. Either may be too early.
    dueAt = dueAt,
    expiryAt = expiryAt,
    -- Its time in the shard's index of due queues.
    indexedAt = indexedAt,
    ageTenth = ageTenth,
    ageCount = ageCount,
    lineRecord = lineRecord,
    notes = notes or {},
    -- What has been read or written, by sequence number. The head of a job that doesn't exist is `false`.
    heads = {},
    contents = {},
  }, format
end

-- The entry may be too early, so a busy queue seldom has to move it.
local function indexByDueTime(queue)
  if queue.delayed + queue.reserved == 0 then
    queue.dueAt = NEVER
  end
  if queue.delayed + queue.ready == 0 then
    queue.expiryAt = NEVER
  end
  local dueAt = math.min(queue.dueAt, queue.expiryAt)
  if dueAt == NEVER then
    if queue.indexedAt < NEVER then
      redis.call("ZREM", queue.shard .. "|due", queue.name)
    end
    queue.indexedAt = NEVER
  elseif dueAt < queue.indexedAt or queue.indexedAt <= queue.now then
    -- Redis may print a large number as 3e+08, here and wherever a command takes one.
    redis.call("ZADD", queue.shard .. "|due", string.format("%d", dueAt), queue.name)
    queue.indexedAt = dueAt
  end
end

local function save(queue)
  local key, base, notes = queue.shard .. queue.name, queue.base, queue.notes
  local holdsJobs = queue.ready + queue.delayed + queue.reserved + queue.buried + queue.pending > 0
  local hasNotes = next(notes) ~= nil
  local neededUntil = holdsJobs and NEVER
    or hasNotes and math.max(notes.droppedUntil or 0, notes.pausedUntil or 0, notes.keptUntil or 0, notes.fullAt or 0)
    or 0
  indexByDueTime(queue)

  if holdsJobs and not queue.heldJobs then
    redis.call("ZADD", queue.shard .. "|queues", "0", queue.name)
  end
  if queue.heldJobs and not holdsJobs then
    redis.call("ZREM", queue.shard .. "|queues", queue.name)
    local emptied = { key, base .. "heads", base .. "contents", base .. "reserved" }
    writes.flushAll(emptied)
    redis.call("DEL", unpack(emptied))
    queue.stored = false
  else
    writes.flushAll()
  end

  if neededUntil <= queue.now then
    -- A later section of this call may use the queue again, at the same moment.
    call.lastSequence = math.max(call.lastSequence or call.microsecond, queue.sequence)
    return queue.stored and redis.call("DEL", key)
  end
  local state = struct.pack(STATE, FORMAT, queue.sequence, queue.createdAt, queue.backTurn, queue.ready, queue.delayed,
    queue.reserved, queue.buried, queue.pending, queue.keys, queue.dueAt, queue.expiryAt, queue.indexedAt,
    queue.ageTenth, queue.ageCount, #queue.lineRecord, queue.lineRecord)
  if hasNotes then
    state = state .. cmsgpack.pack(notes)
  end
  if state == queue.stored and not queue.mustWrite then
    return
  elseif neededUntil == NEVER then
    redis.call("SET", key, state)
  else
    redis.call("SET", key, state, "PXAT", string.format("%d", math.ceil(neededUntil)))
  end
end

return { open = open, save = save, NEVER = NEVER, FORMAT = FORMAT }
