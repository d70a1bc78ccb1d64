-- The lines that a reserve serves when keys have ready jobs: the front of the index, kept in order as jobs are taken.
local index, lines = require("index"), require("lines")

return {
  -- With as many lines as jobs are wanted, one that is still untouched always comes before any that was left out.
  front = function(queue, wanted)
    return (index.between(queue, index.place(index.OPEN), index.place(index.OPEN + 1), wanted))
  end,

  isOpen = function(queue, line)
    return index.partOf(queue, line) == index.OPEN
  end,

  -- Puts a line that has just had its turn among those of `front` from `from` on.
  rejoin = function(front, from, line)
    local priority, low, high = line.rank % lines.NO_SLOT, from, #front + 1
    while low < high do
      local middle = math.floor((low + high) / 2)
      local other = front[middle]
      local otherPriority = other.rank % lines.NO_SLOT
      if otherPriority < priority or (otherPriority == priority and other.turn < line.turn) then
        low = middle + 1
      else
        high = middle
      end
    end
    table.insert(front, low, line)
  end,
}
