-- Drops a few ended jobs if the server is over `maxmemory`. Gives their number.
local AT_ONCE = 10

local probe = redis.pcall('SET', KEY.NOTHING, '', 'XX')
if not (type(probe) == 'table' and probe.err and string.find(probe.err, 'OOM', 1, true)) then
  return 0
end

for dropped = 0, AT_ONCE - 1 do
  local id, account = next_to_drop(nil, 0)
  local ended_at = id and redis.call('HGET', KEY.JOB .. id, 'finishedAt')
  if not id or (ended_at and math.abs(now - ended_at) < given.spared_ms) then
    return dropped
  end
  forget_ended(id, account)
end
return AT_ONCE
