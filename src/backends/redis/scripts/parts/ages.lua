-- How many ready jobs became ready in each tenth of a second: the hash `ageCounts`, with its fields in the sorted set
-- `ages`. The queue's state holds the jobs of one recent tenth, so that those which are taken soon never get here.
local writes = require("writes")

local function store(queue, tenth, change)
  local field = struct.pack(">I6", tenth)
  local count = redis.call("HINCRBY", queue.base .. "ageCounts", field, string.format("%d", change))
  if count == 0 then
    redis.call("HDEL", queue.base .. "ageCounts", field)
    writes.add("ZREM", queue.base .. "ages", field)
  elseif count == change then
    writes.add("ZADD", queue.base .. "ages", "0", field)
  end
end

local function save(queue)
  local changes, newest = queue.ageChanges or {}, 0
  changes[queue.ageTenth] = (changes[queue.ageTenth] or 0) + queue.ageCount
  for tenth, change in pairs(changes) do
    newest = change > 0 and math.max(newest, tenth) or newest
  end
  queue.ageTenth, queue.ageCount, queue.ageChanges = newest, 0, nil
  for tenth, change in pairs(changes) do
    if tenth == newest and change > 0 then
      queue.ageCount = change
    elseif change ~= 0 then
      store(queue, tenth, change)
    end
  end
end

local function oldestMs(queue)
  save(queue)
  local oldest = math.min(require("times").first(queue, "ages"), queue.ageCount > 0 and queue.ageTenth or math.huge)
  return math.max(0, queue.now - oldest)
end

return { save = save, oldestMs = oldestMs }
