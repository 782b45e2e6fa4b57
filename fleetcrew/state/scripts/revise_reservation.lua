-- Replaces or removes a reservation, unless a bind has stored a new one since it was read.
pass_maxmemory()
local stored = redis.call('HGET', given.key.reservations, given.uid)
if stored and cjson.decode(stored).madeAt == given.made_at then
  if ARGV[2] then
    redis.call('HSET', given.key.reservations, given.uid, ARGV[2])
  else
    redis.call('HDEL', given.key.reservations, given.uid)
  end
end
if redis.call('EXISTS', given.key.reservations) == 0 then
  redis.call('SREM', given.key.nodes, given.node)
end
