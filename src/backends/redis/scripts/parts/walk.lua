-- Goes through the jobs of a selection, a slice at a time.
--
-- A cursor is the position of the last job that was passed, and then where the walk ends, which is fixed at its start
-- so that it doesn't chase new arrivals. Each kind of walk has `start`, which gives both, and `step`, which gives up to
-- `count` sequence numbers after a position, and the position of each.
local jobs, times, writes = require("jobs"), require("times"), require("writes")

local NEVER = require("queue").NEVER
-- How many jobs one call may pass over. It gets past one that was put after the mark without reading it, and must
-- do that faster than producers add them.
local MOST_READ, MOST_SKIPPED = 2000, 20000
local STEP = 500

-- A position is (time, sequence).
local byTime = { positionBytes = 12, cursorBytes = 24 }

function byTime.start(queue, selection)
  -- A touch moves a job further on, though it stays in its state.
  local last = selection.state ~= "reserved" and writes.after("ZRANGE", queue.base .. selection.state, "-1", "-1")[1]
  return string.rep("\0", 12), last or string.rep("\255", 12)
end

function byTime.step(queue, selection, after, last, count)
  return times.between(queue, selection.state, "(" .. after, "[" .. last, count)
end

local newestFirst = { positionBytes = 12, cursorBytes = 12, hasEnded = true }

function newestFirst.start()
  return string.rep("\255", 12), ""
end

function newestFirst.step(queue, selection, after, _, count)
  return times.between(queue, selection.state, "(" .. after, "-", count, true)
end

-- A position is the line's place in the index, then the job's (rank, sequence).
local byLine = { positionBytes = 25, cursorBytes = 39 }

function byLine.start(queue, selection)
  local index, firstJob = require("index"), string.rep("\0", 11)
  if selection.inOrderOfServing then
    return index.place(index.OPEN) .. firstJob, index.place(index.ARRIVED)
  end
  index.save(queue)
  return index.place(index.ARRIVED) .. firstJob, index.place(index.ARRIVED, 0, queue.backTurn + 1)
end

function byLine.step(queue, selection, after, last, count, limit)
  local afterPlace, sequences, positions = string.sub(after, 1, 14), {}, {}
  local walked, places
  if selection.key then
    walked, places = { require("lines").load(queue, selection.key) }, { afterPlace }
  else
    walked, places = require("index").between(queue, afterPlace, last, count + 1)
  end
  for i, line in ipairs(walked) do
    local place, fromRank, passed = places[i], 0, 0
    if place == afterPlace then
      fromRank, passed = struct.unpack(">I5I6", after, 15)
    end
    local function addRun(rank, first, final)
      for sequence = first, math.min(final, first + count - #sequences - 1) do
        -- All that follow of this rank were put later still, so one entry stands for them.
        local entry = sequence < limit and sequence or NEVER - 1
        sequences[#sequences + 1], positions[#sequences + 1] = entry, place .. struct.pack(">I5I6", rank, entry)
        if entry ~= sequence then
          break
        end
      end
      return #sequences == count
    end
    if line.ready > 0 and #sequences < count then
      require("runs").visitFrom(queue, line, fromRank, passed + 1, count - #sequences, addRun)
    end
  end
  return sequences, positions
end

local function kindOf(queue, state)
  return state == "ready" and byLine or queue[state] and byTime or newestFirst
end

local function fits(job, selection, limit)
  return (selection.wholeQueue or job.since < limit) and (not selection.key or job.details.key == selection.key)
end

local function readOlder(queue, sequences, limit, withContents)
  local older = {}
  for _, sequence in ipairs(sequences) do
    older[#older + 1] = sequence < limit and sequence or nil
  end
  jobs.read(queue, older, withContents)
end

-- Calls `accept` for each job, expecting to be done after `wanted`. If it returns false, the walk stops before that
-- job. Gives the next cursor, "" at the end, or nil if `cursor` is none of this walk's.
return function(queue, selection, cursor, wanted, accept)
  local kind, limit = kindOf(queue, selection.state), require("marks").limitOf(queue, selection.before)
  local after, last = string.sub(cursor, 1, kind.positionBytes), string.sub(cursor, kind.positionBytes + 1)
  if cursor == "" then
    after, last = kind.start(queue, selection)
  elseif #cursor ~= kind.cursorBytes then
    return nil
  end

  local count, read, skipped = wanted + 1, 0, 0
  while read < MOST_READ and skipped < MOST_SKIPPED and limit > 0 do
    local sequences, positions = kind.step(queue, selection, after, last, count, limit)
    if not kind.hasEnded then
      readOlder(queue, sequences, limit, selection.showsContents and not selection.key)
    end
    for i, sequence in ipairs(sequences) do
      local job = sequence < limit and (kind.hasEnded and require("outcomes") or jobs).load(queue, sequence)
      if job and fits(job, selection, limit) and not accept(job) then
        return after .. last
      end
      after, read, skipped = positions[i], read + (sequence < limit and 1 or 0), skipped + 1
    end
    if #sequences < count then
      return ""
    end
    count = STEP
  end
  return limit > 0 and after .. last or ""
end
