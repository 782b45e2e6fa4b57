-- A cluster's silence: since when it has not answered, and when it was last probed.
-- Gives nothing if it answers. Else: whether the caller must probe it now, how long the job is to
-- wait, whether the cluster counts as silent, since when, the next probe's time, and the cause.
local since, probed_at, cause = unpack(redis.call('HMGET', given.key, 'since', 'probedAt', 'cause'))
since, probed_at = tonumber(since), tonumber(probed_at)

local recent_ms = 2 * given.timeout_ms

-- Clusters often fall silent together. Just after one has, each other one is probed once before
-- a job spends a slot on it.
local function is_due_for_a_precaution()
  return redis.call('ZCOUNT', given.recent, now - recent_ms, now - given.timeout_ms / 2) > 0
    and redis.call('SET', given.key .. ':checked', 1, 'NX', 'PX', recent_ms)
end

pass_maxmemory()
if given.cause then
  return since and redis.call('HSET', given.key, 'cause', given.cause)
end
if since and probed_at > now then -- the clock has stepped back
  redis.call('DEL', given.key)
  since, cause = nil, false
end
if not since then
  if given.overdue_ms then
    since, probed_at = now - given.overdue_ms, 0
    redis.call('ZREMRANGEBYSCORE', given.recent, '-inf', now - recent_ms)
    redis.call('ZADD', given.recent, since, given.key)
    redis.call('PEXPIRE', given.recent, recent_ms)
  elseif given.job and is_due_for_a_precaution() then
    since, probed_at = now, 0
  else
    return nil
  end
end

local is_silent = now >= since + given.timeout_ms
local has_had_its_probe = true
if given.job and redis.call('EXISTS', KEY.JOB .. given.job) == 1 then
  local asked_at = math.min(now, tonumber(redis.call('HGET', KEY.JOB .. given.job, 'askedAt')) or now)
  redis.call('HSET', KEY.JOB .. given.job, 'askedAt', asked_at)
  local earlier = tonumber(redis.call('HGET', given.key, 'probedBefore')) or 0
  has_had_its_probe = earlier >= asked_at
    or (probed_at >= asked_at and now >= probed_at + given.grace_ms)
end

local must_probe = now >= probed_at + given.interval_ms
if must_probe then
  redis.call('HSET', given.key, 'since', since, 'probedBefore', probed_at, 'probedAt', now)
  redis.call('PEXPIRE', given.key, given.kept_ms)
  probed_at = now
end

local wait_ms = 0
if not (is_silent and has_had_its_probe) then
  -- Until the next moment at which there may be news. Most probes are answered at once.
  for _, step in ipairs({ given.grace_ms * 0.2, given.grace_ms * 0.5, given.grace_ms, given.interval_ms }) do
    wait_ms = math.ceil(probed_at + step - now)
    if wait_ms > 0 then
      break
    end
  end
end
local next_at = probed_at + given.interval_ms
return { must_probe and 1 or 0, wait_ms, is_silent and 1 or 0, since, next_at, cause or '' }
