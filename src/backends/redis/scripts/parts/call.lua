-- What the gateway sent, and the one moment at which all of it happens.
--
-- sections   each { shard, queue, rules, operations }; `rules` is a position in the call's own list of them
-- needsRoom  whether any operation stores jobs
-- deadline   the time after which an answer may find the gateway gone
local call = cmsgpack.unpack(ARGV[1])
local time = redis.call("TIME")
call.microsecond = tonumber(time[2])
call.now = time[1] * 1000 + math.floor(call.microsecond / 1000)
return call
