-- Each key's line of ready jobs, and the index of those lines.
--
-- A line is stored as runs: jobs of one rank whose sequence numbers follow each other. The first run sits in the
-- line's record and the others in a sorted set, so a plain backlog of any length is a single record.
-- Members are big-endian numbers under the score 0, since a priority and a sequence don't fit one score.
--#include jobs

local LINE = ">I7I4I4I4BI5I6I6I6"
local RUN = ">I5I6I6"
-- Added to a priority: in a line for a job without a slot, and in the index for a line that is blocked.
local BEHIND = 2 ^ 32

local linesKey, indexKey = base .. "lines", base .. "index"
local lines = {}

local function indexEntry(line, blocked)
  return line.ready > 0 and encode(">I5I7", line.rank % BEHIND + (blocked and BEHIND or 0), line.turn) .. line.key
end

local function loadLines(keys)
  for i, record in ipairs(#keys > 0 and call("HMGET", linesKey, unpack(keys)) or {}) do
    local key = keys[i]
    if not lines[key] then
      local turn, slots, ready, holders, blocked, rank, first, last, newest = 0, 0, 0, 0, 0, 0, 0, 0, 0
      if record then
        turn, slots, ready, holders, blocked, rank, first, last, newest = decode(LINE, record)
      end
      -- `holders` counts its ready jobs that have a slot, and `newest` is the last one added.
      local line = { key = key, turn = turn, slots = slots, ready = ready, holders = holders, rank = rank,
        first = first, last = last, newest = newest, record = record, wasBlocked = blocked == 1 }
      line.entry = indexEntry(line, line.wasBlocked)
      lines[key] = line
    end
  end
end

local function loadLine(key)
  if not lines[key] then
    loadLines({ key })
  end
  return lines[key]
end

local function isBlocked(line)
  return rules.keyConcurrency > 0 and line.slots >= rules.keyConcurrency and line.holders == 0
end

local function toBack(line)
  queue.backTurn = queue.backTurn + 1
  line.turn = queue.backTurn
end

local function rankOf(job)
  return job.slot == NO_SLOT and job.priority + BEHIND or job.priority
end

local function storeRun(line, rank, first, last)
  if first <= last then
    write("ZADD", base .. "line|" .. line.key, "0", encode(RUN, rank, first, last))
  end
end

-- The run that is being added to stays out of the sorted set until that is read, or the call ends.
local function closeTail(line)
  if line.tail then
    storeRun(line, unpack(line.tail))
    line.tail = nil
  end
end

local function callRuns(name, line, ...)
  closeTail(line)
  return call(name, base .. "line|" .. line.key, ...)
end

-- Takes the run that holds this job out of the sorted set.
local function takeRun(line, rank, sequence)
  local run = callRuns("ZREVRANGEBYLEX", line, "[" .. encode(RUN, rank, sequence, NEVER), "-", "LIMIT", "0", "1")[1]
  if run then
    local runRank, first, last = decode(RUN, run)
    if runRank == rank and last >= sequence then
      write("ZREM", base .. "line|" .. line.key, run)
      return first, last
    end
  end
end

local function addToLine(job)
  local line, rank, first, last = loadLine(job.options.key), rankOf(job), job.sequence, lastOf(job)
  local tail = line.tail
  if line.ready == 0 then
    line.rank, line.first, line.last = rank, first, last
    toBack(line)
    queue.keys = queue.keys + (line.key == "" and 0 or 1)
  elseif rank == line.rank and first == line.last + 1 then
    line.last = last
  elseif rank == line.rank and last == line.first - 1 then
    line.first = first
  elseif rank < line.rank or (rank == line.rank and first < line.first) then
    storeRun(line, line.rank, line.first, line.last)
    line.rank, line.first, line.last = rank, first, last
  elseif tail and rank == tail[1] and first == tail[3] + 1 then
    tail[3] = last
  else
    local earlier = not tail and line.newest == first - 1 and takeRun(line, rank, first - 1)
    closeTail(line)
    line.tail = { rank, earlier or first, last }
  end
  line.ready, line.newest = line.ready + job.count, last
  if rank < BEHIND then
    line.holders = line.holders + 1
  end
end

-- A lot must lie within one run.
local function takeFromLine(job)
  local line, rank, first, last = loadLine(job.options.key), rankOf(job), job.sequence, lastOf(job)
  line.ready = line.ready - job.count
  if rank < BEHIND then
    line.holders = line.holders - 1
  end
  if rank ~= line.rank or first > line.last then
    local runFirst, runLast = takeRun(line, rank, first)
    storeRun(line, rank, runFirst, first - 1)
    storeRun(line, rank, last + 1, runLast)
  elseif first > line.first then
    storeRun(line, rank, last + 1, line.last)
    line.last = first - 1
  elseif last < line.last then
    line.first = last + 1
  elseif line.ready > 0 then
    line.rank, line.first, line.last = decode(RUN, callRuns("ZPOPMIN", line)[1])
  elseif line.key ~= "" then
    queue.keys = queue.keys - 1
  end
end

-- The sequence number of the oldest of the line's least urgent jobs.
local function leastUrgent(line)
  local lastRun = callRuns("ZRANGE", line, "-1", "-1")[1]
  if not lastRun or decode(RUN, lastRun) == line.rank then
    return line.first
  end
  local _, first = decode(RUN, callRuns("ZRANGEBYLEX", line, "[" .. sub(lastRun, 1, 5), "+", "LIMIT", "0", "1")[1])
  return first
end

-- Brings the index up to date, and must come before any read of it.
local function saveLines()
  local entries = {}
  for key, line in pairs(lines) do
    closeTail(line)
    local blocked = isBlocked(line)
    local entry = indexEntry(line, blocked)
    if entry and not blocked and (line.wasBlocked or not line.entry) then
      effects.wake = true
    end
    if entry ~= line.entry then
      if line.entry then
        write("ZREM", indexKey, line.entry)
      end
      entries[#entries + 1] = entry or nil
    end
    local record = line.ready + line.slots > 0
      and encode(LINE, line.turn, line.slots, line.ready, line.holders, blocked and 1 or 0, line.rank, line.first,
        line.last, line.newest)
    if record ~= line.record then
      write(record and "HSET" or "HDEL", linesKey, key, record or nil)
    end
    line.record, line.entry, line.wasBlocked = record, entry, blocked
  end
  for _, entry in ipairs(entries) do
    write("ZADD", indexKey, "0", entry)
  end
end

-- The lines between two bounds of the index, in its order.
local function linesBetween(from, to, count)
  saveLines()
  local found = call("ZRANGEBYLEX", indexKey, from, to, "LIMIT", "0", digits(count))
  for i = 1, #found do
    found[i] = sub(found[i], 13)
  end
  loadLines(found)
  for i = 1, #found do
    found[i] = lines[found[i]]
  end
  return found
end
