-- The guard of a drain's eviction. Its record counts the pod as leaving from here on.
local function guard()
  if redis.call('GET', given.lease) ~= given.holder then
    return 'lease'
  end
  if now >= given.expires_at_ms then
    return 'stale'
  end
  if not takes_budget_slot(given.slots, given.uid, given.budget, given.window_ms) then
    return 'budget'
  end
  redis.call('SET', given.record, ARGV[2], 'PX', given.kept_ms)
end
