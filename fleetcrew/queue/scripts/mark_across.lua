-- A record that is gone must not come back as one field without an expiry.
pass_maxmemory()
if redis.call('EXISTS', KEY.JOB .. given.id) == 1 then
  redis.call('HSET', KEY.JOB .. given.id, 'across', 1)
end
