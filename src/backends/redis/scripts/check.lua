-- Finds what this user may not do. A script that met such a refusal half-way would not be rolled back.
--
-- KEYS[1]   a name under the prefix
-- ARGV[1…]  each command that is needed, as a JSON list of its name and arguments
-- Returns   the positions of those that are refused

local refused = {}
for position, command in ipairs(ARGV) do
  if not redis.acl_check_cmd(unpack(cjson.decode(command))) then
    refused[#refused + 1] = position
  end
end
return refused
