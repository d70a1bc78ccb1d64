-- Lines that belong elsewhere in the index though none of their jobs has moved. Each function deals with at most
-- `count` lines, and returns how many it took and whether serving must wait for more.
local index, lines = require("index"), require("lines")

local function refile(queue, from, to, count)
  local found, places = index.between(queue, from, to, count)
  for _, line in ipairs(found) do
    lines.load(queue, line.key)
  end
  return #found, places[#found]
end

local function afterRest(queue, count)
  local taken = refile(queue, index.place(index.RESTING), index.place(index.RESTING, queue.now + 1), count)
  queue.notes.restUntil = index.firstIn(queue, index.RESTING)
  return taken, (queue.notes.restUntil or math.huge) <= queue.now
end

-- `filedFor` stands for the limits on keys that the index follows, and `refileAfter` for how far it does.
local function afterChangeOfRules(queue, count)
  local notes, keyLimits = queue.notes, queue.rules.keyLimits
  if not notes.refileAfter then
    notes.filedFor, notes.refileAfter = keyLimits, 0
  elseif notes.filedFor ~= keyLimits then
    -- Gateways disagree on the limits. Starting anew for each would never end, and there is no one order to wait for.
    notes.filedFor = "disputed"
  end
  local taken, lastPlace = 0, nil
  if queue.keys > 0 then
    local from = index.place(index.ARRIVED, 0, notes.refileAfter + 1)
    taken, lastPlace = refile(queue, from, index.place(index.ARRIVED + 1), count)
  end
  notes.refileAfter = taken == count and struct.unpack(">I7", lastPlace, 8) or nil
  return taken, taken == count and notes.filedFor == keyLimits
end

return { afterRest = afterRest, afterChangeOfRules = afterChangeOfRules }
