-- The write gate. It follows an action's own script, whose guard() gives an objection, or else
-- reserves what the write needs. That must be safe to repeat. Without one, it only checks.
local gate = given.gate

local refusal = format_refusal()
if refusal then
  return refusal
end

local job_state, part_of = unpack(redis.call('HMGET', KEY.JOB .. gate.job, 'state', 'partOf'))
local cancelled_by = redis.call('GET', KEY.CANCELLED .. gate.job)
  or (part_of and redis.call('GET', KEY.CANCELLED .. part_of))
if cancelled_by and not gate.undoes then
  return { 'cancelled', cancelled_by }
end

for _, field in ipairs(gate.undoes and {} or gate.pause_fields) do
  local pause = redis.call('HGET', gate.pauses, field)
  if pause and now < (cjson.decode(pause).until_ms or math.huge) then
    return { 'paused', pause }
  end
end

if gate.open_until_ms and now >= gate.open_until_ms then
  return { 'closing', '' }
end

-- A job with this mark is not ended by a cancellation itself: it must report what it did.
local function mark_as_writing()
  if job_state then
    redis.call('HSET', KEY.JOB .. gate.job, 'hasWritten', 1)
  end
  if part_of and redis.call('EXISTS', KEY.JOB .. part_of) == 1 then
    redis.call('HSET', KEY.JOB .. part_of, 'hasWritten', 1)
  end
end

if not gate.entry then
  if gate.commits then
    pass_maxmemory()
    mark_as_writing()
  end
  return { 'admitted', '' }
end

-- The whole journal is written over `maxmemory` too: a job that waited here would hold its slot.
pass_maxmemory()
local objection = guard()
if objection then
  return { 'refused', objection }
end

redis.call('HSET', gate.record, 'time', now)
for name, value in pairs(gate.entry) do
  redis.call('HSET', gate.record, name, value)
end
redis.call('PEXPIRE', gate.record, gate.kept_ms)
redis.call('ZADD', gate.index, now_us, gate.id)
redis.call('ZREMRANGEBYSCORE', gate.index, 0, now_us - gate.kept_ms * 1000)
redis.call('PEXPIRE', gate.index, gate.kept_ms)
mark_as_writing()
return { 'admitted', '' }
