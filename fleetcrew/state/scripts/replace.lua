-- Stores ARGV[3], unless the key no longer holds ARGV[2]. Gives 1 if it did.
if (redis.call('GET', given.key) or '') ~= ARGV[2] then
  return 0
end
pass_maxmemory()
redis.call('SET', given.key, ARGV[3], 'EX', given.kept_seconds)
return 1
