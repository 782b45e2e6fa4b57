-- Takes or releases a lease. A later try of a job takes it from an earlier one, which then stops.
local holder = redis.call('GET', given.key)
if given.release then
  return holder == given.holder and redis.call('DEL', given.key)
end
if holder and string.sub(holder, 1, #given.job + 1) ~= given.job .. ' ' then
  return 0
end
pass_maxmemory()
redis.call('SET', given.key, given.holder, 'PX', given.lease_ms)
return 1
