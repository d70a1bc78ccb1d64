-- Takes    shards, the address to go on `after`, the one to end `before`, and a count
-- Answers  for each shard that many addresses of records
return function(operation)
  local answers, from, to = {}, "(" .. operation.after, "(" .. operation.before
  for i, shard in ipairs(operation.shards) do
    answers[i] = redis.call("ZRANGEBYLEX", shard .. "|addresses", from, to, "LIMIT", "0", operation.count)
  end
  return answers
end
