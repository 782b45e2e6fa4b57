if redis.call('HGET', KEY.JOB .. given.id, 'tag') == given.tag then
  pass_maxmemory()
  postpone(given.id, given.tag, given.state, given.delay_ms)
end
