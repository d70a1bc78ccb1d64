-- Stores groups of jobs, each group all or nothing.
--
-- Takes    groups; `keys`, those that the jobs have; `mayRepeat` if any has an idempotency key or `unique` value
-- Answers  for each group what `groups.store` does, or its refusal
local groups = require("groups")

return function(queue, operation)
  if operation.keys then
    require("lines").read(queue, operation.keys)
  end
  local answers = {}
  for i, group in ipairs(operation.groups) do
    local lots = groups.admit(queue, group, operation)
    answers[i] = type(lots) == "string" and lots or groups.store(queue, lots, operation.attachedAt)
  end
  if queue.repeats then
    require("repeats").save(queue)
  end
  return answers
end
