-- The write gate. It follows an action's own script, whose guard() gives an objection, or else
-- reserves what the write needs. That must be safe to repeat.
local gate = given.gate

local refusal = format_refusal()
if refusal then
  return refusal
end

for _, field in ipairs(gate.pause_fields) do
  local pause = redis.call('HGET', gate.pauses, field)
  if pause then
    return { 'paused', pause }
  end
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
return { 'admitted', '' }
