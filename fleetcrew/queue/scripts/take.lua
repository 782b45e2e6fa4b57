-- Pops one message and leases it, so that it is never only in a worker's memory.
local refusal = format_refusal()
if refusal then
  return refusal
end

local function of_each_queue(prefix, suffix)
  local names = {}
  for index, queue in ipairs(given.queues) do
    names[index] = prefix .. queue .. suffix
  end
  return unpack(names)
end

local function lease_from_lists(suffix)
  for _, queue in ipairs(given.queues) do
    local message = redis.call('RPOP', queue .. suffix)
    if message then
      redis.call('HSET', KEY.LEASED, given.tag, queue .. '\n' .. message)
      redis.call('ZADD', KEY.LEASES, now + given.lease_ms, given.tag)
      return { queue, message }
    end
  end
end

if redis.call('EXISTS', of_each_queue(KEY.DELAYED, '')) > 0 then
  pass_maxmemory()
  for _, queue in ipairs(given.queues) do
    enqueue_due(queue)
  end
end

-- Stock clients put messages with a priority on the lists with a suffix.
for _, suffix in ipairs({ '', '\006\0223', '\006\0226', '\006\0229' }) do
  local leased = redis.call('EXISTS', of_each_queue('', suffix)) > 0 and lease_from_lists(suffix)
  if leased then
    return leased
  end
end
redis.call('DEL', of_each_queue(KEY.WAKE, ''))
