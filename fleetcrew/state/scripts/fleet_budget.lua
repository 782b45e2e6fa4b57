-- Takes a slot of the fleet's eviction budget for a pod, unless none is left. It may be repeated.
local function takes_budget_slot(key, uid, budget, window_ms)
  local in_window = redis.call('ZCOUNT', key, now - window_ms + 1, '+inf')
  local slot = redis.call('ZSCORE', key, uid)
  if not (slot and tonumber(slot) > now - window_ms) and in_window >= budget then
    return false
  end
  redis.call('ZREMRANGEBYSCORE', key, 0, now - window_ms)
  redis.call('ZADD', key, now, uid)
  redis.call('PEXPIRE', key, window_ms)
  return true
end
