-- Gives the position, time, code and message of each series whose last job to end has failed.
local failures = {}
for position, series in ipairs(given.series) do
  local at, code, message = unpack(redis.call('HMGET', KEY.SCHEDULE .. series, 'failedAt', 'code', 'message'))
  if at then
    failures[#failures + 1] = { position, at, code, message }
  end
end
return failures
