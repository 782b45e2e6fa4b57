-- Gives a fleet job the outcome of one of its parts. Needs delivery.lua and shares.lua.
local function gather(fleet_id, cluster, code, outcome)
  local record, parts = KEY.JOB .. fleet_id, KEY.PARTS .. fleet_id
  if redis.call('HGET', parts, cluster) ~= '' then
    return
  end
  redis.call('HSET', parts, cluster, (code or '') .. '\n' .. outcome)
  -- Counted with the request, since both go when the fleet job ends.
  redis.call('HINCRBY', record, 'requestBytes', #outcome)
  redis.call('HINCRBY', KEY.STORED, 'requests', #outcome)
  local account, is_shared = unpack(redis.call('HMGET', record, 'account', 'shared'))
  if is_shared then
    hold(account, 'bytes', #outcome)
  end
  redis.call('HSET', record, 'progressAt', now)

  local parked = redis.call('HINCRBY', record, 'awaited', -1) == 0 and redis.call('HGET', record, 'parked')
  if parked then
    local queue, message = queue_and_message(parked)
    if redis.call('ZREM', KEY.DELAYED .. queue, message) == 1 then
      enqueue_in_front(queue, message)
    end
  end
end
