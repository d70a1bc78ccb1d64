-- Going through the jobs of one state, a slice at a time. Both walks return the sequence numbers that they found,
-- the position of each, and whether more may follow. A walk from a position goes on after it; "" is the start.
--#include places

-- A position is (time, sequence). `last`, if given, is where the walk ends.
local function walkByTime(state, after, count, last)
  local positions = call("ZRANGEBYLEX", stateKeys[state], "(" .. after, last and "[" .. last or "+",
    "LIMIT", "0", digits(count + 1))
  local more = table.remove(positions, count + 1) ~= nil
  return sequencesOf(positions), positions, more
end

-- Visits a line's jobs from a place on, until `visit` returns true or `count` runs have been read.
local function walkLine(line, fromRank, fromSequence, count, visit)
  local runs = { encode(RUN, line.rank, line.first, line.last) }
  if line.ready > line.last - line.first + 1 then
    local from = encode(RUN, fromRank, fromSequence, NEVER)
    runs[2] = callRuns("ZREVRANGEBYLEX", line, "[" .. from, "-", "LIMIT", "0", "1")[1]
    for _, run in ipairs(callRuns("ZRANGEBYLEX", line, "(" .. from, "+", "LIMIT", "0", digits(count))) do
      runs[#runs + 1] = run
    end
  end
  for _, run in ipairs(runs) do
    local rank, first, last = decode(RUN, run)
    if rank >= fromRank then
      for sequence = rank == fromRank and max(first, fromSequence) or first, last do
        if visit(rank, sequence) then
          return
        end
      end
    end
  end
end

-- A position is the line's place in the index, then the job's (rank, sequence). An empty `key` means every line.
local function walkReady(key, after, count)
  local afterPlace = sub(after, 1, 12)
  saveLines()
  local walked = key ~= "" and { loadLine(key) } or linesBetween("[" .. afterPlace, "+", count + 2)
  local found, positions = {}, {}
  for _, line in ipairs(walked) do
    if line.ready > 0 and #found <= count then
      local place, rank, sequence = sub(line.entry, 1, 12), 0, -1
      if after ~= "" and (key ~= "" or place == afterPlace) then
        rank, sequence = decode(">I5I6", after, 13)
      end
      walkLine(line, rank, sequence + 1, count + 1 - #found, function(jobRank, jobSequence)
        found[#found + 1], positions[#found + 1] = jobSequence, place .. encode(">I5I6", jobRank, jobSequence)
        return #found > count
      end)
    end
  end
  local more = table.remove(found, count + 1) ~= nil
  return found, positions, more
end
