-- Pops one message and leases it, so that it is never only in a worker's memory.
local refusal = format_refusal()
if refusal then
  return refusal
end

local function lease(queue, message)
  redis.call('HSET', KEY.LEASED, given.tag, queue .. '\n' .. message)
  redis.call('ZADD', KEY.LEASES, now + given.lease_ms, given.tag)
  return { queue, message }
end

for _, queue in ipairs(given.queues) do
  enqueue_due(queue)
  local message = redis.call('RPOP', queue)
  if message then
    return lease(queue, message)
  end
  redis.call('DEL', KEY.WAKE .. queue)
end

-- Stock clients put messages with a priority on these lists.
for _, priority in ipairs({ 3, 6, 9 }) do
  for _, queue in ipairs(given.queues) do
    local message = redis.call('RPOP', queue .. '\006\022' .. priority)
    if message then
      return lease(queue, message)
    end
  end
end
