-- Counts what a call brought about that its answers don't show. calls.ts reads the counts in this order.
local POSITIONS = { timedOut = 1, buried = 2, dropped = 3, outbox = 4 }

return function(queue, effect)
  local counts, position = queue.effects or { 0, 0, 0, 0 }, POSITIONS[effect]
  queue.effects, counts[position] = counts, counts[position] + 1
end
