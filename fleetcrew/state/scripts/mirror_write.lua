-- Writes rows to the tables of one copy, and stamps each. Gives nothing, or why it was refused.
local STAMP, AT_ONCE = '/', 1000
local previous, stamp = ARGV[2], ARGV[3]

local refusal = format_refusal()
if refusal then
  return refusal
end
if redis.call('GET', given.lease) ~= given.holder then
  return 'its lease has ended'
end
if redis.call('HGET', given.tables[1].final, STAMP) == stamp then
  return nil -- only the reply to an earlier try was lost
end
for _, table in ipairs(given.tables) do
  -- This also finds a Redis that has gone back in time, and lacks some writes.
  if (redis.call('HGET', table.key, STAMP) or '') ~= previous then
    return 'Redis has lost a part of it'
  end
end

local position = 4
local function in_batches(command, key, count)
  local last = position + count - 1
  for first = position, last, AT_ONCE do
    redis.call(command, key, unpack(ARGV, first, math.min(first + AT_ONCE - 1, last)))
  end
  position = last + 1
end

for _, table in ipairs(given.tables) do
  -- First of the writes: a server that is out of memory refuses a script only at its first.
  redis.call('HSET', table.key, STAMP, stamp)
  in_batches('HSET', table.key, 2 * table.stored)
  in_batches('HDEL', table.key, table.deleted)
  if table.final ~= table.key then
    redis.call('UNLINK', table.final)
    redis.call('RENAME', table.key, table.final)
  end
  redis.call('PEXPIRE', table.final, given.kept_ms)
end
