-- Notes until when a worker counts as alive, and forgets those that died long ago.
pass_maxmemory()
redis.call('ZREMRANGEBYSCORE', given.key, '-inf', now - given.remembered_ms)
redis.call('ZADD', given.key, now + given.lasts_ms, given.name)
redis.call('PEXPIRE', given.key, given.remembered_ms)
