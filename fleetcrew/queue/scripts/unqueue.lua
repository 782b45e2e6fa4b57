-- Removes the message of a job that has ended, so that it no longer counts as waiting.
if redis.call('ZREM', KEY.DELAYED .. given.queue, ARGV[2]) == 0 then
  redis.call('LREM', given.queue, 1, ARGV[2])
end
