-- Ends a job with a result, or with an error's code and message. The first outcome wins: gives 1.
local outcome = ARGV[2]
local record = KEY.JOB .. given.id

pass_maxmemory()

local function end_own_lease()
  if given.tag then
    end_lease(given.tag)
  end
end

local state, kind, cluster, request_bytes, started_at, once, schedule, is_call, part_of, account, shared_queue =
  unpack(redis.call('HMGET', record, 'state', 'kind', 'cluster', 'requestBytes', 'startedAt', 'once',
    'schedule', 'deadline', 'partOf', 'account', 'shared'))
if not state or has_ended(state) then
  end_own_lease()
  return 0
end

-- A cancelled job fails whatever its outcome. If it has written, its result says what it did.
local cancelled_by = redis.call('GET', KEY.CANCELLED .. given.id)
local code = cancelled_by and 'Cancelled' or given.code
if cancelled_by then
  local message = 'the job was cancelled by ' .. cancelled_by
  local has_written = redis.call('HEXISTS', record, 'hasWritten') == 1
  if has_written and not given.code then
    redis.call('HSET', record, 'result', outcome)
    message = message .. '; its result says what it did'
  else
    if has_written then
      message = message .. '; `fleetcrew actions` lists what it did'
    end
    given.code, outcome = code, message
  end
  redis.call('HSET', record, 'state', 'failed', 'code', code, 'message', message)
  -- A try that still runs must find the mark, even if the record is dropped.
  redis.call('PEXPIRE', KEY.CANCELLED .. given.id, started_at and 24 * 3600 * 1000 or 0)
elseif given.code then
  redis.call('HSET', record, 'state', 'failed', 'code', given.code, 'message', outcome)
else
  redis.call('HSET', record, 'state', 'succeeded', 'result', outcome)
end
redis.call('HSET', record, 'finishedAt', now)
redis.call('HDEL', record, 'tag', 'parked')
redis.call('PEXPIRE', record, is_call and CALL_KEPT_MS or given.retention_ms)
if once then
  redis.call('PEXPIRE', once, given.retention_ms)
end

redis.call('UNLINK', KEY.REQUEST .. given.id, KEY.PARTS .. given.id)
redis.call('HINCRBY', KEY.STORED, 'requests', 0 - request_bytes)
if shared_queue then
  hold(account, shared_queue, -1)
  hold(account, 'bytes', 0 - request_bytes)
end

if part_of and shared_queue and not given.code and passes_share_of_store(account, #outcome) then
  gather(part_of, cluster, 'Unavailable',
    account .. ' holds its share of maxStoredBytes; the result is in the job ' .. given.id)
elseif part_of then
  gather(part_of, cluster, given.code, outcome)
end

if schedule and not code and redis.call('EXISTS', schedule) == 1 then
  forget_ended(redis.call('HGET', schedule, 'kept') or '')
  redis.call('HSET', schedule, 'kept', given.id)
  redis.call('HDEL', schedule, 'failedAt', 'code', 'message')
elseif schedule and not cancelled_by and redis.call('EXISTS', schedule) == 1 then
  -- The page must still find the failure once the job's record is far down the list.
  redis.call('HSET', schedule, 'failedAt', now, 'code', code, 'message', outcome:sub(1, 2000))
end
if not is_call then
  make_room(account, #outcome)
  redis.call('HINCRBY', KEY.STORED, 'results', #outcome)
  redis.call('HSET', KEY.SIZES, given.id, #outcome)
  redis.call('ZADD', KEY.ENDED, now + given.retention_ms, given.id)
  if account then
    redis.call('ZADD', KEY.ENDED_OF .. account, now + given.retention_ms, given.id)
    redis.call('ZINCRBY', KEY.RESULT_BYTES, #outcome, account)
  end
end

redis.call('HINCRBY', KEY.COUNTS, 'jobs|' .. kind .. '|' .. (code or 'succeeded'), 1)
if started_at then
  local took, bucket = math.max(now - started_at, 0), 1
  while given.buckets_ms[bucket] and took > given.buckets_ms[bucket] do
    bucket = bucket + 1
  end
  redis.call('HINCRBY', KEY.COUNTS, 'took|' .. kind .. '|' .. (given.buckets_ms[bucket] or 'more'), 1)
  redis.call('HINCRBY', KEY.COUNTS, 'milliseconds|' .. kind, took)
end
redis.call('PUBLISH', KEY.ENDINGS, given.id)
end_own_lease()
return cancelled_by and 0 or 1
