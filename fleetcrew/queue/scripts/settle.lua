-- Ends a lease: for good, or with its message queued again after `again_in_ms`.
if given.again_in_ms then
  give_back(given.tag, given.again_in_ms)
else
  redis.call('ZREM', KEY.LEASES, given.tag)
  redis.call('HDEL', KEY.LEASED, given.tag)
end
