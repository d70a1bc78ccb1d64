-- Kicks or purges a slice of the jobs in one state.
--
-- ARGV[2…6]  "kick" or "purge", the state, a key or "", the last call's cursor or "", most jobs
-- Answer     { how many, a cursor or "" }, or nothing while there is a backlog
--#include finish
--#include walk

if backlog then
  return finish()
end

local action, state, key, cursor, limit = ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5], tonumber(ARGV[6])
local sequences, positions, more, last
if state == READY then
  -- Purging a line's head moves the line in the index, so each slice starts from the front.
  sequences, positions, more = walkReady(key, "", SLICE)
else
  -- Ending at what was last when it began, a sweep doesn't chase jobs that workers bury or delay again.
  last = cursor ~= "" and sub(cursor, 13) or call("ZRANGE", stateKeys[state], "-1", "-1")[1] or ""
  sequences, positions, more = walkByTime(state, sub(cursor, 1, 12), SLICE, last)
end
readJobs(sequences)

local count = 0
for _, sequence in ipairs(sequences) do
  local job = loadJob(sequence)
  if count < limit and (key == "" or job.options.key == key) then
    count = count + 1
    if action == "kick" then
      kick(job)
    else
      remove(job, CANCELLED)
    end
  end
end
return finish({ count, more and count < limit and positions[#sequences] .. (last or "") or "" })
