if redis.call('EXISTS', KEY.FORMAT) == 0 then
  pass_maxmemory()
end
return format_refusal()
