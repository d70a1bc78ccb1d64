-- Stores groups of jobs, each group all or nothing.
--
-- ARGV[2]   for each group its number of jobs, then for each job: delay, idempotency window, its record from the
--           priority on and, with a window, its idempotency position, key and digest
-- ARGV[3…]  the keys that hold the bodies which are too large for a record, in order
-- Answer    one string: for each group 0 and then (is a duplicate, id) for each job, or a refusal and its item

-- Only the first write of a script is refused when memory is full, and this one changes nothing. It comes before
-- the parts, because they begin with a write that is always let through.
redis.call("SET", KEYS[2], "", "XX")

for i = 3, #ARGV do
  if redis.call("EXISTS", ARGV[i]) == 0 then
    return redis.error_reply("TRYAGAIN a body did not arrive")
  end
end

--#include finish
--#include repeats

local input, at, nextUpload = ARGV[2], 1, 3
local stamp = encode(">I6", now)

local function readGroup()
  local group, count = {}, 0
  count, at = decode(">I4", input, at)
  for i = 1, count do
    local delayMs, windowMs, record, after = decode(">I6I6I4c0", input, at)
    local job = decodeJob(false, 0, stamp .. record)
    at, group[i], job.readyAt = after, job, now + delayMs
    if windowMs > 0 then
      local position, key, digest
      position, key, digest, at = decode(">I2Bc0Bc0", input, at)
      local repeats = loadRepeats(scoped(job.options.key, key))
      job.once = { record = repeats, position = position, digest = digest, windowMs = windowMs }
    end
    if job.size > INLINE_BYTES then
      job.upload, nextUpload = ARGV[nextUpload], nextUpload + 1
    end
  end
  return group
end

local function findUnique(unique)
  local field = call("HGET", uniqueKey, unique)
  local job = field and currentJob(field)
  return job and job.attempts == 0 and encode(">I6", job.createdAt) .. field
end

-- Numbers the group's new jobs and gives each of the others the id that it repeats, or refuses the group.
local function admit(group)
  local sequence, onceSeen, uniqueSeen = queue.sequence, {}, {}
  for i = 1, #group do
    local job = group[i]
    local once = job.once
    local seen = once and (onceSeen[once.record] or {})
    local earlier = once and (seen[once.position] or once.record.originals[once.position])
    if earlier then
      if sub(earlier, 13) ~= once.digest then
        return CONFLICT, i - 1
      end
      job.repeats, job.once = sub(earlier, 1, 12), nil
    else
      local unique = uniqueField(job)
      job.repeats = unique and (uniqueSeen[unique] or findUnique(unique)) or nil
      if not job.repeats then
        sequence = sequence + 1
        job.sequence, job.field = sequence, encode(">I6", sequence)
      end
      if unique then
        uniqueSeen[unique] = job.repeats or stamp .. job.field
      end
      if once then
        onceSeen[once.record], seen[once.position] = seen, (job.repeats or stamp .. job.field) .. once.digest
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
    write("HSET", uniqueKey, unique, job.field)
  end
  if job.readyAt > now then
    enter(job, DELAYED)
    saveJob(job)
  else
    enter(job, READY)
    write("HSET", jobsKey, job.field, job.record)
    trim(job)
  end
end

local answer, length, stored = {}, 0, "\0" .. stamp
while at <= #input do
  local group = readGroup()
  local refusal, item = admit(group)
  length = length + 1
  answer[length] = refusal and encode(">BI4", refusal, item) or "\0"
  for i = 1, refusal and 0 or #group do
    local job = group[i]
    if job.repeats then
      answer[length + 1], answer[length + 2] = "\1", job.repeats
    else
      put(job)
      answer[length + 1], answer[length + 2] = stored, job.field
    end
    length = length + 2
    if job.once then
      addRepeat(job.once, job.repeats or stamp .. job.field)
    end
  end
end
saveRepeats()

-- Those of duplicates and of refused groups are left over.
for i = 3, #ARGV do
  redis.call("DEL", ARGV[i])
end

-- WAIT covers only this connection's writes, and a duplicate must wait for the job that it repeats.
effects.mustWrite = true
return finish(table.concat(answer))
