-- The guard of the retry annotation: once a pod within the interval. The scheduler's next
-- `filter` puts the pod back among the waiting if it is turned away again.
local function guard()
  if not redis.call('SET', given.key.requeued, 1, 'NX', 'PX', given.interval_ms) then
    return 'too soon'
  end
  redis.call('HDEL', given.key.waiting, given.uid)
end
