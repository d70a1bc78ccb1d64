-- Shows a page of the jobs in one state.
--
-- ARGV[2…6]  the state, a key or "", the position to go on after or "", most jobs, most bytes
-- Answer     { the jobs, the position of the next page or "" }, or nothing while there is a backlog
--#include finish
--#include walk

if backlog then
  return finish()
end

local state, key, after, limit, maxBytes = tonumber(ARGV[2]), ARGV[3], ARGV[4], tonumber(ARGV[5]), tonumber(ARGV[6])
local sequences, positions, more
if state == READY then
  sequences, positions, more = walkReady(key, after, limit)
else
  sequences, positions, more = walkByTime(state, after, key == "" and limit or max(limit, SLICE))
end
readJobs(sequences, key == "")

local page, bytes = {}, 0
for i, sequence in ipairs(sequences) do
  local job = loadJob(sequence)
  if key == "" or job.options.key == key then
    if #page == limit or (#page > 0 and bytes + bodyBytes(sequence) > maxBytes) then
      more = true
      break
    end
    page[#page + 1], bytes = job, bytes + bodyBytes(sequence)
  end
  after = positions[i]
end
return finish({ showJobs(page), more and after or "" })
