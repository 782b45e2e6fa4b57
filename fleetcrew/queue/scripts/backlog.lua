-- Gives a queue's length, its delayed jobs, and for how many milliseconds its front has waited.
local length, age = 0, 0

local function waiting_since(list, message)
  local id = #message < 4096 and string.match(message, '"fleetcrew_job":"([^"]+)"')
  local created_at = id and redis.call('HGET', KEY.JOB .. id, 'createdAt')
  if created_at then
    return created_at + (string.match(message, '"fleetcrew_delay_ms":(%d+)') or 0)
  end
  -- A stock client's message has no time, so its wait counts from when it was first seen here.
  local seen, mark = KEY.FIRST_SEEN .. list, redis.sha1hex(string.sub(message, -4096))
  if redis.call('HGET', seen, 'mark') ~= mark then
    redis.pcall('HSET', seen, 'mark', mark, 'since', now)
  end
  redis.pcall('EXPIRE', seen, 600)
  return redis.call('HGET', seen, 'since') or now
end

for _, suffix in ipairs({ '', '\006\0223', '\006\0226', '\006\0229' }) do
  local list = given.queue .. suffix
  local front = redis.call('LINDEX', list, -1)
  if front then
    length = length + redis.call('LLEN', list)
    age = math.max(age, now - waiting_since(list, front))
  end
end
return { length, redis.call('ZCARD', KEY.DELAYED .. given.queue), age }
