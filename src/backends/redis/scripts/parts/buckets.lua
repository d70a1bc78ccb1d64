-- A rate's bucket is one number, the time at which it will be full again.

-- A time with a fraction is exact only to about a quarter of a microsecond.
local ROUNDING_MS = 0.001

-- The bucket as it is now. One that was drained at a slower rate is at worst empty at this one.
local function current(fullAt, rate, now)
  return math.min(math.max(fullAt, now), now + rate.burst * rate.intervalMs)
end

return {
  current = current,

  deliveriesLeft = function(fullAt, rate, now)
    local missing = (current(fullAt, rate, now) - now - ROUNDING_MS) / rate.intervalMs
    return math.min(rate.burst, math.floor(rate.burst - missing))
  end,

  -- When it allows the next delivery, which may be past.
  opensAt = function(fullAt, rate, now)
    return math.ceil(current(fullAt, rate, now) - (rate.burst - 1) * rate.intervalMs - ROUNDING_MS)
  end,

  spend = function(fullAt, rate, now, count)
    return current(fullAt, rate, now) + count * rate.intervalMs
  end,
}
