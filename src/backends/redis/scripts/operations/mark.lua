-- Answers  the two numbers of a mark
return function(queue)
  -- What was due before the mark must enter its new state before it.
  return queue.isBehind and "again" or require("marks").take(queue)
end
