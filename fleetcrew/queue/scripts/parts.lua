-- What a fleet job's own task does with its parts.
local GRACE_MS = 30000

local record, parts = KEY.JOB .. given.id, KEY.PARTS .. given.id

if redis.call('HGET', record, 'state') ~= 'running' then
  return {}
end

local operations = {}

function operations.expect()
  if redis.call('HSETNX', record, 'awaited', #given.clusters) == 1 then
    redis.call('HSET', record, 'progressAt', now, 'patience', given.patience_ms)
    for _, cluster in ipairs(given.clusters) do
      redis.call('HSET', parts, cluster, '')
    end
  end
  local awaited = {}
  for _, cluster in ipairs(redis.call('HKEYS', parts)) do
    if redis.call('HSTRLEN', parts, cluster) == 0 then
      table.insert(awaited, cluster)
    end
  end
  return awaited
end

function operations.fail()
  gather(given.id, given.cluster, given.code, given.message)
end

function operations.gather_or_wait()
  local awaited, progress_at, patience, tag, graced = unpack(
    redis.call('HMGET', record, 'awaited', 'progressAt', 'patience', 'tag', 'graced'))
  local left_ms = progress_at + patience - now
  if left_ms <= 0 and graced ~= progress_at then
    -- The workers may have been away, and then the parts are about to start too.
    redis.call('HSET', record, 'graced', progress_at)
    left_ms = math.min(GRACE_MS, tonumber(patience))
  end
  if tonumber(awaited) == 0 or left_ms <= 0 then
    return redis.call('HGETALL', parts)
  end
  -- Without its lease the message is back in its queue already, and the next try waits instead.
  local leased = tag == given.tag and redis.call('HGET', KEY.LEASED, tag)
  if leased then
    redis.call('HSET', record, 'parked', leased)
    postpone(given.id, tag, 'running', left_ms)
  end
end

pass_maxmemory()
return operations[given.operation]()
