-- Queues are lists: producers push on the left, and the front is on the right.

-- Scripts block the server, so long chores are done a part at a time.
local CHORE_SIZE = 200

local function wake(queue)
  redis.call('LPUSH', KEY.WAKE .. queue, 1)
  redis.call('LTRIM', KEY.WAKE .. queue, 0, 63)
  redis.call('EXPIRE', KEY.WAKE .. queue, 10)
end

local function enqueue(queue, message, delay_ms)
  if delay_ms > 0 then
    redis.call('ZADD', KEY.DELAYED .. queue, now + delay_ms, message)
  else
    redis.call('LPUSH', queue, message)
    wake(queue)
  end
end

local function enqueue_in_front(queue, message)
  redis.call('RPUSH', queue, message)
  wake(queue)
end

local function enqueue_due(queue)
  local delayed = KEY.DELAYED .. queue
  for _, message in ipairs(redis.call('ZRANGEBYSCORE', delayed, 0, now, 'LIMIT', 0, CHORE_SIZE)) do
    enqueue(queue, message, 0)
    redis.call('ZREM', delayed, message)
  end
end

local function is_leased(tag)
  return tag and redis.call('ZSCORE', KEY.LEASES, tag)
end

local function end_lease(tag)
  redis.call('ZREM', KEY.LEASES, tag)
  redis.call('HDEL', KEY.LEASED, tag)
end

local function queue_and_message(leased)
  local split = string.find(leased, '\n', 1, true)
  return string.sub(leased, 1, split - 1), string.sub(leased, split + 1)
end

-- Ends a lease. Its message goes back to the front of its queue, at once or after a delay.
local function give_back(tag, delay_ms)
  local entry = redis.call('HGET', KEY.LEASED, tag)
  redis.call('ZREM', KEY.LEASES, tag)
  if not entry then
    return
  end
  local queue, message = queue_and_message(entry)
  if delay_ms > 0 then
    enqueue(queue, message, delay_ms)
  else
    enqueue_in_front(queue, message)
  end
  redis.call('HDEL', KEY.LEASED, tag)
end
