-- A large body has a key of its own, and never passes through a script. It is sent ahead under a name that expires.

-- A replaced job's body has a new name, so that nobody who has read the old head gets it. bodies.ts knows the names.
local function suffixOf(job)
  local edits = job.details.edits
  return string.format("body|%012x%012x%s", job.putAt, job.sequence, edits and "." .. edits or "")
end

return {
  suffixOf = suffixOf,

  -- Runs the operation if all its bodies have arrived, and removes those that it left.
  withUploads = function(queue, operation, run)
    local hasAll = true
    for _, upload in ipairs(operation.uploads) do
      hasAll = hasAll and redis.call("EXISTS", upload) == 1
    end
    local answer = hasAll and run(queue, operation) or "no_body"
    for _, upload in ipairs(operation.uploads) do
      redis.call("DEL", upload)
    end
    return answer
  end,

  adopt = function(queue, job, upload)
    redis.call("PERSIST", upload)
    redis.call("RENAME", upload, queue.base .. suffixOf(job))
  end,

  delete = function(queue, job)
    redis.call("DEL", queue.base .. suffixOf(job))
  end,
}
