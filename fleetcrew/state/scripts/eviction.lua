-- The guard of one eviction. From here on every other job counts the pod as leaving.
local function guard()
  local eviction, entry, plan = ARGV[2], ARGV[3], ARGV[4]
  local key = given.key
  -- A later try counts its victims apart from ours, so together we could pass the job's limits.
  local state, tries = unpack(redis.call('HMGET', key.job, 'state', 'tries'))
  if state ~= 'running' or tonumber(tries) ~= given.tries then
    return 'superseded'
  end
  if redis.call('GET', key.lease) ~= given.holder then
    return 'lease'
  end
  if now >= given.sample_expires_at_ms then
    return 'stale'
  end
  if not takes_budget_slot(key.budget, given.uid, given.budget, given.window_ms) then
    return 'budget'
  end

  redis.call('HSET', key.journal, 'pod:' .. given.uid, entry, 'node:' .. given.node, plan)
  redis.call('PEXPIRE', key.journal, given.kept_ms)
  redis.call('HSET', key.evictions, given.uid, eviction)
  redis.call('PEXPIRE', key.evictions, given.kept_ms)
  redis.call('HSET', key.history, given.uid, eviction)
  redis.call('PEXPIRE', key.history, given.kept_ms)
  redis.call('PEXPIRE', key.lease, given.lease_ms)
end
