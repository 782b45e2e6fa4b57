-- Removes a call that nobody waits for any more, unless a worker has taken it.
if redis.call('LREM', given.queue, -1, ARGV[2]) == 1 then
  redis.call('UNLINK', KEY.JOB .. given.id, KEY.REQUEST .. given.id)
  redis.call('HINCRBY', KEY.COUNTS, 'jobs|' .. given.kind .. '|Timeout', 1)
end
