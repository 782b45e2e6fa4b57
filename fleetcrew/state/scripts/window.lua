-- A batch window. A trigger gives the id of the window's job; that job asks how long it must wait.
local refusal = format_refusal()
if refusal then
  return refusal
end

local job, ends, latest = unpack(redis.call('HMGET', given.window, 'job', 'ends', 'latest'))

if not given.trigger then
  if job ~= given.job then
    return 0
  elseif tonumber(ends) > now then
    return ends - now
  end
  redis.call('DEL', given.window)
  return 0
end

local earlier = redis.call('GET', given.trigger)
if earlier then
  return earlier
end
if not job or tonumber(ends) <= now then
  job, latest = given.job, now + given.max_ms
  redis.call('HSET', given.window, 'job', job, 'latest', latest)
  redis.call('PEXPIRE', given.window, given.max_ms)
end
redis.call('HSET', given.window, 'ends', math.min(now + given.idle_ms, tonumber(latest)))
redis.call('SET', given.trigger, job, 'PX', given.remembered_ms)
return job
