-- Acts on one job by its id.
--
-- ARGV[2]  "get", "reserve", "kick", "cancel" or "force" (which also cancels a reserved job)
-- ARGV[3]  the id, then for a reserve the ttr or 0, and a nonce for the receipt
-- Answer   { 0 or a refusal, the job if it was asked for, its result if it has one }
--#include finish

local action = ARGV[2]
local createdAt, sequence, ttrMs, nonce = decode(">I6I6I6I6", ARGV[3])

local function getEnded()
  local outcome = redis.call("GET", base .. "outcome|" .. digits(sequence))
  if not outcome then
    return { NOT_FOUND }
  end
  local head, contentAt = decode(">I4c0", outcome)
  local job = decodeJob(sequence, head)
  if job.createdAt ~= createdAt then
    return { NOT_FOUND }
  end
  contents[sequence] = sub(outcome, contentAt)
  return { 0, showJobs({ job }), redis.call("GET", base .. "result|" .. digits(sequence)) }
end

local function act(job)
  if not job then
    return action == "get" and getEnded() or { NOT_FOUND }
  elseif action == "get" then
    return { 0, showJobs({ job }) }
  elseif action == "kick" then
    if job.state ~= BURIED and job.state ~= DELAYED then
      return { NOT_KICKABLE }
    end
    kick(job)
  elseif job.state == RESERVED and action ~= "force" then
    return { IS_RESERVED }
  elseif action == "reserve" then
    reserve(job, ttrMs, nonce)
    return { 0, showJobs({ job }) }
  else
    remove(job, CANCELLED)
  end
  return { 0 }
end

return finish(act(currentJob(sequence, createdAt)))
