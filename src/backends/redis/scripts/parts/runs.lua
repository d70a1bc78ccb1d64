-- The runs of a line after its first, in the sorted set `line|KEY`. Members are big-endian numbers under the score 0,
-- since a rank and a sequence number don't fit one score.
local writes = require("writes")

local RUN = ">I5I6I6"
local NEVER = require("queue").NEVER

local function keyOf(queue, line)
  return queue.base .. "line|" .. line.key
end

local function store(queue, line, rank, first, last)
  line.ahead = nil
  if first <= last then
    writes.add("ZADD", keyOf(queue, line), "0", struct.pack(RUN, rank, first, last))
  end
end

-- The run that is being added to stays out of the sorted set until that is read, or the call ends.
local function closeTail(queue, line)
  if line.tail then
    store(queue, line, unpack(line.tail))
    line.tail = nil
  end
end

local function query(name, queue, line, ...)
  closeTail(queue, line)
  return writes.after(name, keyOf(queue, line), ...)
end

local function lastUpTo(queue, line, rank, sequence)
  return query("ZREVRANGEBYLEX", queue, line, "[" .. struct.pack(RUN, rank, sequence, NEVER), "-", "LIMIT", "0", "1")[1]
end

-- Takes the run that holds this job out of the sorted set.
local function takeOut(queue, line, rank, sequence)
  local run = lastUpTo(queue, line, rank, sequence)
  if run then
    local runRank, first, last = struct.unpack(RUN, run)
    if runRank == rank and last >= sequence then
      writes.add("ZREM", keyOf(queue, line), run)
      return first, last
    end
  end
end

-- Adds to `sequences` the next `count` jobs after the line's first run. The runs that it reads stay in `line.ahead`,
-- the nearest last, until the line changes anywhere but at its front.
local function lookAhead(queue, line, count, sequences)
  local runs, most = query("ZRANGE", queue, line, "0", string.format("%d", count - 1)), #sequences + count
  line.ahead = {}
  for i, run in ipairs(runs) do
    local _, first, last = struct.unpack(RUN, run)
    for sequence = first, math.min(last, first + most - #sequences - 1) do
      sequences[#sequences + 1] = sequence
    end
    line.ahead[i] = runs[#runs + 1 - i]
  end
end

local function popFirst(queue, line)
  local run = line.ahead and table.remove(line.ahead)
  if not run then
    return query("ZPOPMIN", queue, line)[1]
  end
  writes.add("ZREM", keyOf(queue, line), run)
  return run
end

local function add(queue, line, rank, first, last)
  local tail = line.tail
  line.ahead = nil
  if rank == line.rank and last == line.first - 1 then
    line.first = first
  elseif rank < line.rank or (rank == line.rank and first < line.first) then
    store(queue, line, line.rank, line.first, line.last)
    line.rank, line.first, line.last = rank, first, last
  elseif tail and rank == tail[1] and first == tail[3] + 1 then
    tail[3] = last
  else
    local earlier = not tail and line.newest == first - 1 and takeOut(queue, line, rank, first - 1)
    closeTail(queue, line)
    line.tail = { rank, earlier or first, last }
  end
end

local function take(queue, line, rank, first, last)
  if rank ~= line.rank or first > line.last then
    local runFirst, runLast = takeOut(queue, line, rank, first)
    store(queue, line, rank, runFirst, first - 1)
    store(queue, line, rank, last + 1, runLast)
  elseif first > line.first then
    store(queue, line, rank, last + 1, line.last)
    line.last = first - 1
  else
    line.rank, line.first, line.last = struct.unpack(RUN, popFirst(queue, line))
  end
end

-- The sequence number of the oldest of the line's least urgent jobs.
local function leastUrgent(queue, line)
  local lastRun = query("ZRANGE", queue, line, "-1", "-1")[1]
  if not lastRun or struct.unpack(RUN, lastRun) == line.rank then
    return line.first
  end
  local run = query("ZRANGEBYLEX", queue, line, "[" .. string.sub(lastRun, 1, 5), "+", "LIMIT", "0", "1")[1]
  return (select(2, struct.unpack(RUN, run)))
end

-- Visits the line's runs from a job on, as (rank, first, last), until `visit` returns true or `count` have been read.
local function visitFrom(queue, line, fromRank, fromSequence, count, visit)
  local runs = { struct.pack(RUN, line.rank, line.first, line.last) }
  if line.ready > line.last - line.first + 1 then
    runs[2] = lastUpTo(queue, line, fromRank, fromSequence)
    local from = "(" .. struct.pack(RUN, fromRank, fromSequence, NEVER)
    for _, run in ipairs(query("ZRANGEBYLEX", queue, line, from, "+", "LIMIT", "0", count)) do
      runs[#runs + 1] = run
    end
  end
  for _, run in ipairs(runs) do
    local rank, first, last = struct.unpack(RUN, run)
    first = rank == fromRank and math.max(first, fromSequence) or first
    if rank >= fromRank and first <= last and visit(rank, first, last) then
      return
    end
  end
end

return {
  closeTail = closeTail,
  lookAhead = lookAhead,
  add = add,
  take = take,
  leastUrgent = leastUrgent,
  visitFrom = visitFrom,
}
