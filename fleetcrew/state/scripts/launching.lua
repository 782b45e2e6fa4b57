-- The guard of a launch's writes. A create reserves its capacity; any other needs the lease.
local function exceeded_limit()
  local observed = cjson.decode(redis.call('GET', given.key.observed) or '{}')[given.pool] or {}
  local reservations = {}
  if next(given.limits) then
    for _, text in ipairs(redis.call('HVALS', given.key.reserved)) do
      table.insert(reservations, cjson.decode(text))
    end
  end
  for name, limit in pairs(given.limits) do
    local total = (observed[name] or 0) + (cjson.decode(ARGV[2]).capacity[name] or 0)
    for _, reservation in ipairs(reservations) do
      if reservation.pool == given.pool then
        total = total + (reservation.capacity[name] or 0)
      end
    end
    if total > limit then
      return name
    end
  end
end

local function guard()
  if given.holder then
    return redis.call('GET', given.key.lease) ~= given.holder and 'lease'
  end
  local stored = redis.call('HGET', given.key.launches, given.id)
  if not stored or cjson.decode(stored).state ~= 'Planned' then
    return 'state'
  end
  if redis.call('HEXISTS', given.key.reserved, given.id) == 0 then
    local name = exceeded_limit()
    if name then
      return 'limit ' .. name
    end
    redis.call('HSET', given.key.reserved, given.id, ARGV[2])
  end
end
