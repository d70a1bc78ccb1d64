-- What every script about one queue starts with: the time, the queue's rules and its stored state.
--
-- KEYS[1]  the queue's state; its other keys are this name, "|" and a suffix
-- KEYS[2]  a key that never exists, so that a slot on the move answers TRYAGAIN before anything is written
-- ARGV[1]  the rules, and the time after which an answer may find the gateway gone

local encode, decode, sub, floor, min, max = struct.pack, struct.unpack, string.sub, math.floor, math.min, math.max

local FORMAT = 1
local STATE = ">BI6I7I7I4I4I4I4I4I6I6I6I6I6I6"
local NEVER = 2 ^ 48 - 1
-- The most jobs that one call moves, or looks through, beyond those it was asked for.
local SLICE = 500

local base = KEYS[1] .. "|"
local clock = redis.call("TIME")
local now = clock[1] * 1000 + floor(clock[2] / 1000)

local rules, deadline = {}, 0
rules.ttrMs, rules.maxAttempts, rules.maxLength, rules.maxPerKey, rules.keyConcurrency, deadline =
  decode(">dddddd", ARGV[1])

local queue = {
  -- Starting at the microsecond keeps ids apart when a queue is emptied and used again within one millisecond.
  sequence = clock[2] % 1000,
  frontTurn = 2 ^ 52,
  backTurn = 2 ^ 52,
  ready = 0,
  delayed = 0,
  reserved = 0,
  buried = 0,
  keys = 0,
  dropped = 0,
  droppedUntil = 0,
  pausedUntil = 0,
  keptUntil = 0,
  -- No delay or reservation ends before `dueAt`, and no ttl before `expiryAt`. Either may be too early.
  dueAt = NEVER,
  expiryAt = NEVER,
}

local storedState = redis.call("GET", KEYS[1])
if storedState then
  local format = string.byte(storedState)
  if format ~= FORMAT then
    return redis.error_reply("FORMAT " .. format .. " " .. FORMAT)
  end
  format, queue.sequence, queue.frontTurn, queue.backTurn, queue.ready, queue.delayed, queue.reserved, queue.buried,
    queue.keys, queue.dropped, queue.droppedUntil, queue.pausedUntil, queue.keptUntil, queue.dueAt, queue.expiryAt =
    decode(STATE, storedState)
  if queue.droppedUntil <= now then
    queue.dropped = 0
  end
end

-- Redis checks its memory only at a script's first write. One that frees memory lets the rest through, so a full
-- server can be drained. A replica, or a server that can't write its log, refuses here, before anything is done.
redis.call("DEL", KEYS[2])

-- What the call brought about besides its answer. `wake` is whether to tell the waiters, `changed` the followers.
local effects = { timedOut = 0, buried = 0, dropped = 0, wake = false, changed = {} }

-- Lua would print a large number as 3e+08.
local function digits(number)
  return string.format("%d", number)
end

local function shardAndName()
  return string.match(KEYS[1], "^(.-})(.*)$")
end

local function holdsJobs()
  return queue.ready + queue.delayed + queue.reserved + queue.buried > 0
end
local heldJobs = holdsJobs()

local function saveQueue()
  local holds = holdsJobs()
  if holds ~= heldJobs then
    local shard, name = shardAndName()
    if holds then
      redis.call("ZADD", shard .. "|queues", "0", name)
    else
      redis.call("ZREM", shard .. "|queues", name)
    end
  end
  local state = encode(STATE, FORMAT, queue.sequence, queue.frontTurn, queue.backTurn, queue.ready, queue.delayed,
    queue.reserved, queue.buried, queue.keys, queue.dropped, queue.droppedUntil, queue.pausedUntil, queue.keptUntil,
    queue.dueAt, queue.expiryAt)
  local neededUntil = holds and NEVER or max(queue.droppedUntil, queue.pausedUntil, queue.keptUntil)
  if neededUntil <= now then
    if storedState then
      redis.call("DEL", KEYS[1])
    end
  elseif state ~= storedState or effects.mustWrite then
    if neededUntil == NEVER then
      redis.call("SET", KEYS[1], state)
    else
      redis.call("SET", KEYS[1], state, "PXAT", digits(neededUntil))
    end
  end
end
