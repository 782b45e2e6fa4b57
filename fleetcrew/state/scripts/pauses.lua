-- Makes, ends and lists pauses. Each operation gives a list of them.
local refusal = format_refusal()
if refusal then
  return refusal
end

local function end_of(pause)
  return cjson.decode(pause).until_ms or math.huge
end

local operations = {}

function operations.pause()
  pass_maxmemory()
  for position, field in ipairs(given.fields) do
    local earlier = redis.call('HGET', given.key, field)
    if not earlier or end_of(earlier) <= (given.until_ms or math.huge) then
      redis.call('HSET', given.key, field, ARGV[1 + position])
    end
  end
  return {}
end

function operations.resume()
  local ended = {}
  for _, field in ipairs(given.fields) do
    local pause = redis.call('HGET', given.key, field)
    redis.call('HDEL', given.key, field)
    if pause and now < end_of(pause) then
      table.insert(ended, pause)
    end
  end
  return ended
end

-- Removes those that are over, since a worker of an earlier release does not read their end.
function operations.list()
  local in_force = {}
  for _, field in ipairs(redis.call('HKEYS', given.key)) do
    local pause = redis.call('HGET', given.key, field)
    if now < end_of(pause) then
      table.insert(in_force, pause)
    else
      redis.call('HDEL', given.key, field)
    end
  end
  return in_force
end

return operations[given.operation]()
