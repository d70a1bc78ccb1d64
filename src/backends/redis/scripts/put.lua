-- Stores groups of jobs, each group all or nothing.
--
-- KEYS[3…]  the keys that hold the large bodies, in order
-- ARGV[2]   for each group its number of lots, then for each lot: count, delay, idempotency window, its head from the
--           priority on and, with a window, its idempotency position, key and digests
-- ARGV[3…]  each job's content
-- Answer    one string: for each group 0 and then (is a duplicate, count, first id) for each lot, or a refusal and
--           its item

-- Only the first write of a script is refused when memory is full, and this one changes nothing. It comes before
-- the parts, because they begin with a write that is always let through.
redis.call("SET", KEYS[2], "", "XX")

for i = 3, #KEYS do
  if redis.call("EXISTS", KEYS[i]) == 0 then
    return redis.error_reply("TRYAGAIN a body did not arrive")
  end
end

--#include finish
--#include repeats

local input, at, nextContent, nextUpload = ARGV[2], 1, 3, 3
local stamp = encode(">I6", now)
local keys = {}

local function add(group, job, count, delayMs, once)
  job.count, job.readyAt, job.contentAt, job.once = count, now + delayMs, nextContent, once
  group[#group + 1], nextContent = job, nextContent + count
end

local function readLot(group)
  local count, delayMs, windowMs, head
  count, delayMs, windowMs, head, at = decode(">I4I6I6I2c0", input, at)
  local job = decodeJob(0, stamp .. head)
  if job.isLarge then
    job.upload, nextUpload = KEYS[nextUpload], nextUpload + 1
  end
  if job.options.key ~= "" and #keys < MAX_ARGUMENTS then
    keys[#keys + 1] = job.options.key
  end
  if windowMs == 0 then
    return add(group, job, count, delayMs)
  end
  local position, key, digests
  position, key, digests, at = decode(">I2Bc0I2c0", input, at)
  for i, once in ipairs(claim(loadRepeats(scoped(job.options.key, key)), position, digests, windowMs)) do
    add(group, i == 1 and job or decodeJob(0, job.head), jobsIn(once), delayMs, once)
  end
end

local function readGroup()
  local group, lots = {}, 0
  lots, at = decode(">I4", input, at)
  for _ = 1, lots do
    readLot(group)
  end
  return group
end

local function findUnique(unique)
  local sequence = call("HGET", uniqueKey, unique)
  local job = sequence and currentJob(tonumber(sequence))
  return job and job.attempts == 0 and job
end

-- Numbers the group's new jobs and gives each of the others the job that it repeats, or refuses the group.
local function admit(group)
  local sequence, onceSeen, uniqueSeen = queue.sequence, {}, {}
  for i = 1, #group do
    local job = group[i]
    local once = job.once
    local seen = once and (onceSeen[once.record] or {})
    local earlier = once and (seen[once.position] or once.record.lots[once.position])
    if earlier then
      job.repeats, job.once = originalIn(earlier, once.position, once.digests), nil
      if not job.repeats then
        return CONFLICT, job.contentAt - group[1].contentAt
      end
    else
      local unique = uniqueField(job)
      job.repeats = unique and (uniqueSeen[unique] or findUnique(unique))
      if not job.repeats then
        job.sequence, sequence = sequence + 1, sequence + job.count
      end
      local original = job.repeats or job
      if unique then
        uniqueSeen[unique] = original
      end
      if once then
        onceSeen[once.record], once.createdAt, once.sequence = seen, original.createdAt, original.sequence
        cover(seen, once)
      end
    end
  end
  local added = sequence - queue.sequence
  if rules.maxLength > 0 and added > 0 and queue.ready + queue.delayed + added > rules.maxLength then
    return QUEUE_FULL, 0
  end
  queue.sequence = sequence
end

local function put(job)
  if job.upload then
    redis.call("PERSIST", job.upload)
    redis.call("RENAME", job.upload, base .. bodySuffix(job))
  end
  local unique = uniqueField(job)
  if unique then
    write("HSET", uniqueKey, unique, digits(job.sequence))
  end
  enter(job, job.readyAt > now and DELAYED or READY)
  local head = job.state == READY and job.head or encodeJob(job)
  local ofHeads, headsAt = gather("HSET", headsKey, 2 * job.count)
  local ofContents, contentsAt = gather("HSET", contentsKey, 2 * job.count)
  for i = 0, job.count - 1 do
    local field = encode(">I6", job.sequence + i)
    ofHeads[headsAt + 2 * i], ofHeads[headsAt + 2 * i + 1] = field, head
    ofContents[contentsAt + 2 * i], ofContents[contentsAt + 2 * i + 1] = field, ARGV[job.contentAt + i]
  end
  if job.state == READY then
    trim(job)
  end
end

local groups = {}
while at <= #input do
  groups[#groups + 1] = readGroup()
end
loadLines(keys)

local answer = {}
for _, group in ipairs(groups) do
  local refusal, item = admit(group)
  answer[#answer + 1] = refusal and encode(">BI4", refusal, item) or "\0"
  for i = 1, refusal and 0 or #group do
    local job = group[i]
    if not job.repeats then
      put(job)
    end
    if job.once then
      addRepeats(job.once)
    end
    local original = job.repeats or job
    answer[#answer + 1] = encode(">BI4I6I6", job.repeats and 1 or 0, job.count, original.createdAt, original.sequence)
  end
end
saveRepeats()

-- Those of duplicates and of refused groups are left over.
for i = 3, #KEYS do
  redis.call("DEL", KEYS[i])
end

-- WAIT covers only this connection's writes, and a duplicate must wait for the job that it repeats.
effects.mustWrite = true
return finish(table.concat(answer))
