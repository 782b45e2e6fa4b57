-- Job records, and the count of the bytes that they hold. Needs delivery.lua.

local CALL_KEPT_MS = 60000

local function has_ended(state)
  return state == 'succeeded' or state == 'failed'
end

local function create_record(id, request_bytes)
  local record = KEY.JOB .. id
  redis.call('HSET', record, 'kind', given.kind, 'sender', given.sender, 'state', 'queued',
    'tries', 0, 'createdAt', now, 'requestBytes', request_bytes)
  if given.cluster then
    redis.call('HSET', record, 'cluster', given.cluster)
  end
  if given.call then
    -- A call is in no index and no total. It simply expires.
    redis.call('HSET', record, 'deadline', now + given.call.within_ms)
    redis.call('PEXPIRE', record, given.call.within_ms + CALL_KEPT_MS)
    redis.call('PEXPIRE', KEY.REQUEST .. id, given.call.within_ms + CALL_KEPT_MS)
  else
    redis.call('ZADD', KEY.JOBS, now_us, id)
    redis.call('HINCRBY', KEY.STORED, 'requests', request_bytes)
  end
end

-- Queues a running job again after a delay. The try is not counted: nothing went wrong in it.
local function postpone(id, tag, state, delay_ms)
  local record = KEY.JOB .. id
  redis.call('HSET', record, 'state', state, 'postponed', 1)
  redis.call('HINCRBY', record, 'tries', -1)
  redis.call('HDEL', record, 'tag')
  give_back(tag, delay_ms)
end

local function stored_bytes(what)
  return tonumber(redis.call('HGET', KEY.STORED, what)) or 0
end

local function forget_ended(id)
  if redis.call('ZREM', KEY.ENDED, id) == 1 then
    redis.call('HINCRBY', KEY.STORED, 'results', 0 - redis.call('HGET', KEY.SIZES, id))
    redis.call('HDEL', KEY.SIZES, id)
    redis.call('ZREM', KEY.JOBS, id)
    redis.call('UNLINK', KEY.JOB .. id)
  end
end

-- Drops the oldest ended jobs until this many more bytes fit, or none is left.
local function make_room(bytes)
  while stored_bytes('requests') + stored_bytes('results') + bytes > given.max_stored_bytes do
    local oldest = redis.call('ZRANGE', KEY.ENDED, 0, 0)[1]
    if not oldest then
      return
    end
    forget_ended(oldest)
  end
end
