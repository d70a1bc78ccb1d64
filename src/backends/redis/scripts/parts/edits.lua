-- The changes of one job that store.ts describes. `refusalOf` comes first, so that a commit can check all before it
-- makes any.
local changes, current, jobs = require("changes"), require("current"), require("jobs")

local OPTIONS = { "key", "unique", "ttlMs", "keepMs", "maxAttempts", "isLarge" }

local function isRenamed(job, options)
  return job.details.key ~= options.key or job.details.unique ~= options.unique
end

local function isAsExpected(job, expected)
  local edits = job.details.edits or 0
  return job.state == (expected.state or job.state)
    and job.attempts == (expected.attempts or job.attempts)
    and edits == (expected.edits or edits)
end

-- Gives why the change can't be made, or else nil and the job.
local function refusalOf(queue, change)
  local job, action = current(queue, change.sequence, change.putAt), change.action
  if not job then
    return "job_not_found"
  elseif change.expect and not isAsExpected(job, change.expect) then
    return "job_changed"
  end
  local isHeld = job.state == "reserved" and not change.force
  if action == "kick" and (isHeld or job.state == "ready") then
    return "not_kickable"
  elseif isHeld and action ~= "signal" then
    return "job_reserved"
  end
  local options = action == "replace" and change.lot.details
  if options and isRenamed(job, options) and require("holder")(queue, options) then
    return "unique_taken"
  end
  return nil, job
end

-- The job must be out of its state's places.
local function setOptions(queue, job, lot)
  local options, unique = lot.details or {}, require("unique")
  local renamed = isRenamed(job, options)
  if job.details.keepMs then
    jobs.tellFollowers(queue, job)
  end
  if job.details.isLarge then
    require("bodies").delete(queue, job)
  end
  if job.details.key ~= options.key then
    require("slots").free(queue, job)
  end
  if renamed then
    unique.free(queue, job)
  end
  for _, name in ipairs(OPTIONS) do
    jobs.note(job, name, options[name])
  end
  jobs.note(job, "edits", (job.details.edits or 0) + 1)
  job.priority, job.ttrMs, job.receipt = lot.priority, lot.ttrMs, 0
  if renamed and options.unique then
    unique.give(queue, job)
  end
  if lot.upload then
    require("bodies").adopt(queue, job, lot.upload)
  end
end

local function replace(queue, job, change, attachedAt)
  local places, lot, state = require("places"), change.lot, job.state
  places.leave(queue, job)
  setOptions(queue, job, lot)
  lot.sequence = job.sequence
  require("groups").saveContents(queue, lot, attachedAt)

  local isRevived = change.newTime and state == "buried"
  if isRevived then
    job.tries = 0
  end
  if state ~= "pending" and (isRevived or change.newTtl) then
    changes.startTtl(job, queue.now)
  end
  if change.newTime and state ~= "pending" then
    return changes.wait(queue, job, changes.readyAtOf(queue, lot))
  elseif change.newTime then
    job.details.delayMs, job.details.at = lot.delayMs, lot.at
  end
  places.enter(queue, job, state, job.since)
  jobs.save(queue, job)
end

-- They end the content, whose layout record.ts has.
local function setExtras(queue, job, extras)
  local content = jobs.contentOf(queue, job.sequence)
  local bodyBytes, metaBytes, typeBytes, typeAt = struct.unpack(">I4I2B", content)
  local extrasAt = typeAt + typeBytes + metaBytes + (job.details.isLarge and 0 or bodyBytes)
  content = string.sub(content, 1, extrasAt - 1) .. extras
  queue.contents[job.sequence] = content
  require("writes").add("HSET", queue.base .. "contents", struct.pack(">I6", job.sequence), content)
end

-- A job's detail `lacks` has a character for each of its signals: "1" until that has come.
local function withoutSignals(lacks, signals)
  for _, number in ipairs(signals) do
    if number < #lacks then
      lacks = string.sub(lacks, 1, number) .. "0" .. string.sub(lacks, number + 2)
    end
  end
  return lacks
end

local function signal(queue, job, change)
  if change.notify then
    jobs.note(job, "notify", change.notify ~= "" and change.notify or nil)
  end
  if change.extras then
    setExtras(queue, job, change.extras)
  end
  local details = job.details
  local was = job.state == "reserved" and details.was
  local isWaiting = (was or job).state == "pending"
  if isWaiting and not change.buryReason then
    details.lacks = withoutSignals(details.lacks, change.signals)
  end
  if job.state == "pending" then
    return changes.heedSignals(queue, job, change.buryReason)
  elseif isWaiting then
    was.buryReason = was.buryReason or change.buryReason
  end
  jobs.save(queue, job)
end

local function make(queue, job, change, attachedAt)
  local action = change.action
  if action == "kick" then
    changes.kick(queue, job, change.at)
  elseif action == "replace" then
    replace(queue, job, change, attachedAt)
  elseif action == "signal" then
    signal(queue, job, change)
  else
    require("remove")(queue, job, action == "cancel" and "cancelled" or nil)
  end
end

local function readAhead(queue, someChanges)
  local sequences, setsExtras = {}, false
  for i, change in ipairs(someChanges) do
    sequences[i], setsExtras = change.sequence, setsExtras or change.extras
  end
  jobs.read(queue, sequences, setsExtras)
end

return { refusalOf = refusalOf, make = make, readAhead = readAhead }
