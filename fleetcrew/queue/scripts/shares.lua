-- What each account holds of the queues and the store. An account is a token, or a sender that
-- needs none. Jobs from before there were accounts have none.

-- An account may hold this many times what it leaves free: one takes at most four fifths, the
-- next four fifths of the rest, and so on.
local HELD_PER_FREE = 4

local function stored_bytes(what)
  return tonumber(redis.call('HGET', KEY.STORED, what)) or 0
end

-- `what` is a queue, for its unfinished jobs, or 'bytes', for their requests.
local function held(account, what)
  return tonumber(redis.call('HGET', KEY.HELD, what .. '|' .. account)) or 0
end

local function hold(account, what, more)
  local field = what .. '|' .. account
  if redis.call('HINCRBY', KEY.HELD, field, more) <= 0 then
    redis.call('HDEL', KEY.HELD, field)
  end
end

local function passes_share_of_queue(account, queue, waiting)
  local own = math.min(held(account, queue), waiting)
  return own > 0 and own + 1 > HELD_PER_FREE * (given.max_waiting - waiting - 1)
end

local function passes_share_of_store(account, bytes)
  local all = stored_bytes('requests')
  local own = math.min(held(account, 'bytes'), all)
  return own + bytes > HELD_PER_FREE * (given.max_stored_bytes - all - bytes)
end

-- The ended job to drop first: the oldest of the account that stores most. The account that needs
-- the room is weighed with its requests, and the bytes that it brings.
local function next_to_drop(needy, bytes)
  local accounts = redis.call('ZRANGE', KEY.RESULT_BYTES, 0, -1, 'WITHSCORES')
  local largest, most, unowned = nil, -1, stored_bytes('results')
  for index = 1, #accounts, 2 do
    local account, size = accounts[index], tonumber(accounts[index + 1])
    unowned = unowned - size
    if account == needy then
      size = size + held(account, 'bytes') + bytes
    end
    if size > most then
      largest, most = account, size
    end
  end
  if unowned > most then
    return redis.call('ZRANGE', KEY.ENDED, 0, 0)[1]
  end
  return redis.call('ZRANGE', KEY.ENDED_OF .. largest, 0, 0)[1], largest
end
