-- Job records, and the count of the bytes that they hold. Needs delivery.lua and shares.lua.

local CALL_KEPT_MS = 60000

local function has_ended(state)
  return state == 'succeeded' or state == 'failed'
end

local function create_record(id, request_bytes, account)
  local record = KEY.JOB .. id
  redis.call('HSET', record, 'kind', given.kind, 'sender', given.sender, 'state', 'queued',
    'tries', 0, 'createdAt', now, 'requestBytes', request_bytes, 'account', account or given.sender)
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

local function forget_ended(id, account)
  account = account or redis.call('HGET', KEY.JOB .. id, 'account')
  local size = redis.call('HGET', KEY.SIZES, id) or 0
  if account and redis.call('ZREM', KEY.ENDED_OF .. account, id) == 1 then
    if redis.call('EXISTS', KEY.ENDED_OF .. account) == 1 then
      redis.call('ZINCRBY', KEY.RESULT_BYTES, 0 - size, account)
    else
      redis.call('ZREM', KEY.RESULT_BYTES, account)
    end
  end
  if redis.call('ZREM', KEY.ENDED, id) == 1 then
    redis.call('HINCRBY', KEY.STORED, 'results', 0 - size)
    redis.call('HDEL', KEY.SIZES, id)
    redis.call('ZREM', KEY.JOBS, id)
    redis.call('UNLINK', KEY.JOB .. id)
  end
end

-- Drops ended jobs until this many more bytes of an account fit, or none is left.
local function make_room(account, bytes)
  while stored_bytes('requests') + stored_bytes('results') + bytes > given.max_stored_bytes do
    local oldest, owner = next_to_drop(account, bytes)
    if not oldest then
      return
    end
    forget_ended(oldest, owner)
  end
end
