-- The guard of a bind: a reservation is stored only under the node's lock.
local function guard()
  if not given.key then
    return nil -- the pod takes nothing
  elseif redis.call('GET', given.key.lock) ~= given.holder then
    return 'lock'
  end
  redis.call('HSET', given.key.reservations, given.uid, ARGV[2])
  redis.call('PEXPIRE', given.key.reservations, given.kept_ms)
  redis.call('SADD', given.key.nodes, given.node)
  redis.call('PEXPIRE', given.key.nodes, given.kept_ms)
end
