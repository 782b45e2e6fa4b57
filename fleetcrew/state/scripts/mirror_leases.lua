-- Renews a watcher's leases, and takes or gives up some until it has its share. Gives those it has.
local refusal = format_refusal()
if refusal then
  return refusal
end
pass_maxmemory()

redis.call('ZREMRANGEBYSCORE', given.watchers, '-inf', now - given.remembered_ms)
local share = 0
if given.is_leaving then
  redis.call('ZREM', given.watchers, given.holder)
else
  redis.call('ZADD', given.watchers, now + given.lease_ms, given.holder)
  redis.call('PEXPIRE', given.watchers, given.remembered_ms)
  local peers = 0
  for _, peer in ipairs(redis.call('ZRANGEBYSCORE', given.watchers, now, '+inf')) do
    if redis.call('GET', given.fleet_of .. peer) == given.fleet or peer == given.holder then
      peers = peers + 1
    end
  end
  redis.call('SET', given.fleet_of .. given.holder, given.fleet, 'PX', given.lease_ms)
  share = math.ceil(#given.leases / peers)
end

local held, free = {}, {}
for index, lease in ipairs(given.leases) do
  local holder = redis.call('GET', lease)
  if holder == given.holder and #held < share then
    held[#held + 1] = index
  elseif holder == given.holder then
    redis.call('DEL', lease)
  elseif not holder then
    free[#free + 1] = index
  end
end
for position = 1, math.min(#free, share - #held) do
  held[#held + 1] = free[position]
end
for _, index in ipairs(held) do
  redis.call('SET', given.leases[index], given.holder, 'PX', given.lease_ms)
end
return held
