-- Removes expired records from the indexes. Gives 1 if there may be more.
local refusal = format_refusal()
if refusal then
  return refusal
end

local expired = redis.call('ZRANGEBYSCORE', KEY.ENDED, 0, now, 'LIMIT', 0, CHORE_SIZE)
for _, id in ipairs(expired) do
  forget_ended(id)
end
return #expired == CHORE_SIZE and 1 or 0
