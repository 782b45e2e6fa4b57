-- Every operation on a channel. ARGV[2] is a batch's body or its outcome.
local refusal = format_refusal()
if refusal then
  return refusal
end

local state = KEY.CHANNEL .. 'state:' .. given.name -- owner, open_until, sent
local batches = KEY.CHANNEL .. 'batches:' .. given.name -- per batch: body, place, token, deliveries
local free = KEY.CHANNEL .. 'free:' .. given.name -- ids in the order of sending
local leased = KEY.CHANNEL .. 'leased:' .. given.name -- ids by when their lease runs out
local outcomes = KEY.CHANNEL .. 'outcomes:' .. given.name

local function is_open()
  return tonumber(redis.call('HGET', state, 'open_until') or 0) > now
end

local function is_owned()
  return redis.call('HGET', state, 'owner') == given.token
end

local function holds_batch()
  return redis.call('HGET', batches, 'token:' .. given.id) == given.token
end

local function settle(id, outcome)
  redis.call('HSETNX', outcomes, id, outcome)
  redis.call('ZREM', leased, id)
  redis.call('ZREM', free, id)
end

local function drain_if_done()
  if is_open() or redis.call('EXISTS', free, leased) > 0 then
    return false
  end
  if redis.call('SREM', KEY.CHANNELS, given.name) == 1 then
    -- Written down, so that a clock which steps back cannot open it again.
    redis.call('HSET', state, 'open_until', 0)
    for _, key in ipairs({ state, batches, outcomes }) do
      redis.call('PEXPIRE', key, given.kept_ms)
    end
  end
  return true
end

local function free_lapsed()
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', leased, '-inf', now)) do
    if tonumber(redis.call('HGET', batches, 'deliveries:' .. id)) >= given.max_deliveries then
      redis.call('HDEL', batches, 'token:' .. id)
      settle(id, ARGV[2])
    else
      redis.call('ZREM', leased, id)
      redis.call('ZADD', free, redis.call('HGET', batches, 'place:' .. id), id)
    end
  end
end

local operations = {}

function operations.open()
  if redis.call('HSETNX', state, 'owner', given.token) == 1 then
    redis.call('HSET', state, 'open_until', now + given.lease_ms)
    redis.call('SADD', KEY.CHANNELS, given.name)
  end
  return is_owned()
end

function operations.keep_open()
  if not (is_owned() and is_open()) then
    return false
  end
  redis.call('HSET', state, 'open_until', now + given.lease_ms)
  return true
end

function operations.send()
  if not operations.keep_open() then
    return false
  end
  if redis.call('HSETNX', batches, 'body:' .. given.id, ARGV[2]) == 1 then
    local place = redis.call('HINCRBY', state, 'sent', 1)
    redis.call('HSET', batches, 'place:' .. given.id, place)
    redis.call('ZADD', free, place, given.id)
  end
  return true
end

function operations.close()
  if is_owned() then
    redis.call('HSET', state, 'open_until', 0)
    drain_if_done()
  end
end

function operations.receive()
  free_lapsed()
  local id = redis.call('ZPOPMIN', free)[1]
  if not id then
    return { drain_if_done() and 'Drained' or 'Empty' }
  end
  redis.call('ZADD', leased, now + given.lease_ms, id)
  redis.call('HSET', batches, 'token:' .. id, given.token)
  redis.call('HINCRBY', batches, 'deliveries:' .. id, 1)
  return { id, redis.call('HGET', batches, 'body:' .. id) }
end

function operations.renew()
  if not holds_batch() or redis.call('HEXISTS', outcomes, given.id) == 1 then
    return false
  end
  redis.call('ZREM', free, given.id)
  redis.call('ZADD', leased, now + given.lease_ms, given.id)
  return true
end

function operations.ack()
  if not holds_batch() then
    return false
  end
  settle(given.id, ARGV[2])
  drain_if_done()
  return true
end

function operations.look()
  free_lapsed()
  return drain_if_done() and 'drained' or redis.call('EXISTS', free) == 1 and 'free' or 'busy'
end

function operations.outcomes()
  return redis.call('HGETALL', outcomes)
end

pass_maxmemory()
return operations[given.operation]()
