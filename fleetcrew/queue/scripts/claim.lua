-- Counts a try of a delivered job, unless it must not start. Gives a verdict, and to a job that
-- may run its request, sender, tries and whether it may write.
local record = KEY.JOB .. given.id

if not is_leased(given.tag) then
  return { 'elsewhere' }
end

pass_maxmemory()
local state, tries, running_tag, deadline, part_of, started_at = unpack(
  redis.call('HMGET', record, 'state', 'tries', 'tag', 'deadline', 'partOf', 'startedAt'))
if has_ended(state) then
  return { 'ended' }
end
if not state then
  -- Only a message from a stock Celery client names a sender: it comes without a record.
  if not given.sender then
    return { 'elsewhere' }
  end
  forget_ended(given.id)
  create_record(given.id, 0)
end
tries = tonumber(tries) or 0

-- With our own tag there, this call only repeats one whose answer was lost.
if running_tag ~= given.tag then
  if is_leased(running_tag) then
    return { 'elsewhere' }
  end
  local is_abandoned = part_of and not started_at and redis.call('EXISTS', KEY.PARTS .. part_of) == 0
  if is_abandoned or (deadline and now > tonumber(deadline)) then
    return { 'late' }
  end
  if tries >= given.max_tries then
    return { 'exhausted' }
  end
  if tries == given.max_tries - 1 then
    -- Otherwise a job would lose its last try to a neighbour that kills the whole worker.
    local last_try = KEY.LAST_TRY .. given.worker
    if is_leased(redis.call('GET', last_try)) then
      give_back(given.tag, given.turn_delay_ms)
      return { 'elsewhere' }
    end
    redis.call('SET', last_try, given.tag, 'PX', 2 * given.timeout_ms)
  end
  redis.call('HSET', record, 'state', 'running', 'tries', tries + 1, 'tag', given.tag)
  if part_of and redis.call('EXISTS', KEY.PARTS .. part_of) == 1 then
    redis.call('HSET', KEY.JOB .. part_of, 'progressAt', now)
  end
  local was_postponed = redis.call('HDEL', record, 'postponed') == 1
  if not (was_postponed and state == 'running') then
    redis.call('HSET', record, 'startedAt', now)
  end
  if not was_postponed and tries > 0 then
    redis.call('HINCRBY', KEY.COUNTS, 'redeliveries|' .. given.kind, 1)
  end
end
local request = redis.call('GET', KEY.REQUEST .. given.id)
return { 'run', request, unpack(redis.call('HMGET', record, 'sender', 'tries', 'mayWrite')) }
