-- Finds what this user may not do. A script that met such a refusal half-way would not be rolled back.
--
-- ARGV[1]  a name under the prefix
-- Returns  the commands that are refused

local name, refused = ARGV[1], {}
local commands = {
  { "TIME" }, { "PUBLISH", name, "" }, { "SUBSCRIBE", name }, { "UNSUBSCRIBE", name },
  { "GET", name }, { "MGET", name }, { "SET", name, "" }, { "DEL", name }, { "EXISTS", name },
  { "RENAME", name, name }, { "PERSIST", name }, { "PEXPIREAT", name, "0" }, { "PEXPIRETIME", name },
  { "HGET", name, "" }, { "HMGET", name, "" }, { "HSET", name, "", "" }, { "HDEL", name, "" },
  { "HINCRBY", name, "", "0" },
  { "ZADD", name, "0", "" }, { "ZREM", name, "" }, { "ZPOPMIN", name }, { "ZRANGE", name, "0", "0" },
  { "ZRANGEBYLEX", name, "-", "+" }, { "ZREVRANGEBYLEX", name, "+", "-" }, { "ZLEXCOUNT", name, "-", "+" },
  { "ZREMRANGEBYRANK", name, "0", "0" }, { "ZREMRANGEBYSCORE", name, "0", "0" },
}
for _, command in ipairs(commands) do
  if not redis.acl_check_cmd(unpack(command)) then
    refused[#refused + 1] = command[1]
  end
end
return refused
