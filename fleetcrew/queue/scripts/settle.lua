-- Ends a lease: for good, or with its message queued again after `again_in_ms`.
if given.unless_running and redis.call('HGET', KEY.JOB .. given.unless_running, 'tag') == given.tag then
  return
elseif given.again_in_ms then
  give_back(given.tag, given.again_in_ms)
else
  end_lease(given.tag)
end
