-- Changes to a cluster's launches. JSON is stored as it comes: Lua would round large numbers.
local key = given.key

local refusal = format_refusal()
if refusal then
  return refusal
end
if given.holder and redis.call('GET', key.lease) ~= given.holder then
  return false
end
pass_maxmemory()

local function state_of(id)
  local stored = redis.call('HGET', key.launches, id)
  return stored and cjson.decode(stored).state or ''
end

local operations = {}

function operations.begin()
  if redis.call('SET', given.order, ARGV[2], 'PX', given.kept_ms, 'NX') then
    for position, id in ipairs(given.ids) do
      redis.call('HSET', key.launches, id, ARGV[2 + position])
    end
  end
end

-- Gives the launch as it then stands. One that is known to have no machine reserves nothing.
function operations.move()
  if state_of(given.id) == given.was then
    redis.call('HSET', key.launches, given.id, ARGV[2])
    if cjson.decode(ARGV[2]).givenUpAt then
      redis.call('HDEL', key.reserved, given.id)
    end
  end
  return redis.call('HGET', key.launches, given.id) or redis.call('GET', key.ended .. given.id)
end

-- It is kept a while, for the job that has yet to report it.
function operations.forget()
  local stored = redis.call('HGET', key.launches, given.id)
  if stored then
    redis.call('SET', key.ended .. given.id, stored, 'PX', given.kept_ms)
  end
  redis.call('HDEL', key.launches, given.id)
  redis.call('HDEL', key.reserved, given.id)
end

function operations.set()
  redis.call('SET', given.name, ARGV[2], 'PX', given.kept_ms)
end

function operations.observe()
  redis.call('SET', key.observed, ARGV[2])
  for _, id in ipairs(given.counted) do
    if state_of(id) == 'Planned' then
      -- It stays reserved, for nothing, so that a repeated create is not counted again.
      redis.call('HSET', key.reserved, id, '{}')
    else
      redis.call('HDEL', key.reserved, id)
    end
  end
  for position, id in ipairs(given.running) do
    redis.call('HSET', key.reserved, id, ARGV[2 + position])
  end
end

return operations[given.operation]() or 1
