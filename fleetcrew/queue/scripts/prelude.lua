-- Put before every script. KEY holds the names of keys.py.
local given = cjson.decode(ARGV[1])

-- Every deadline is by this one clock, so that the clocks of workers need not agree.
local clock = redis.call('TIME')
local now_us = clock[1] * 1000000 + clock[2]
local now = math.floor(now_us / 1000)

-- Gives an error reply if the data is not ours to touch.
local function format_refusal()
  local stored = redis.call('GET', KEY.FORMAT)
  if not stored then
    redis.call('SET', KEY.FORMAT, KEY.FORMAT_VERSION)
  elseif tonumber(stored) ~= KEY.FORMAT_VERSION then
    return redis.error_reply('NEWERFORMAT ' .. stored)
  end
end

-- A server that is over `maxmemory` refuses a script only at its first write, and never refuses
-- a deletion. So after this, every write is taken. The flag `allow-oom` would need Redis 7.
local function pass_maxmemory()
  redis.call('DEL', KEY.NOTHING)
end
