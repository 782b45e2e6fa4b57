-- Removes expired records from the indexes. Gives 1 if there may be more.
local refusal = format_refusal()
if refusal then
  return refusal
end

local left = CHORE_SIZE
local function forget_expired(index, account)
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', index, 0, now, 'LIMIT', 0, left)) do
    forget_ended(id, account)
    left = left - 1
  end
end

-- By account first, since an expired record no longer names its own.
for _, account in ipairs(redis.call('ZRANGE', KEY.RESULT_BYTES, 0, -1)) do
  forget_expired(KEY.ENDED_OF .. account, account)
end
forget_expired(KEY.ENDED)
return left == 0 and 1 or 0
