-- Runs commands in one step, also over `maxmemory`. `lengths` tells them apart in ARGV.
pass_maxmemory()
local first = 2
for _, length in ipairs(given.lengths) do
  redis.call(unpack(ARGV, first, first + length - 1))
  first = first + length
end
