-- Queues a running job again after a delay. The try is not counted: nothing went wrong in it.
local record = KEY.JOB .. given.id
if redis.call('HGET', record, 'tag') == given.tag then
  redis.call('HSET', record, 'state', given.state, 'postponed', 1)
  redis.call('HINCRBY', record, 'tries', -1)
  redis.call('HDEL', record, 'tag')
  give_back(given.tag, given.delay_ms)
end
