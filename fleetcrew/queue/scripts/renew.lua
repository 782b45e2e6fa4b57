-- Extends a worker's leases and, if asked, returns all lapsed ones to their queues.

-- A write even with nothing to renew, so that an idle worker too notices when leases cannot be.
pass_maxmemory()
for _, tag in ipairs(given.tags) do
  redis.call('ZADD', KEY.LEASES, 'XX', now + given.lease_ms, tag)
end
if not given.reap then
  return 0
end
local lapsed = redis.call('ZRANGEBYSCORE', KEY.LEASES, 0, now, 'LIMIT', 0, 10 * CHORE_SIZE)
for index = #lapsed, 1, -1 do
  give_back(lapsed[index], 0)
end
return #lapsed
