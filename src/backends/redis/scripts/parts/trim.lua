-- Drops a job of a key that has more ready than `maxPerKey`.
local lines = require("lines")

return function(queue, key)
  local line = lines.load(queue, key)
  if line.ready - line.holders > queue.rules.maxPerKey then
    require("remove")(queue, require("jobs").load(queue, require("runs").leastUrgent(queue, line)), "dropped")
  end
end
