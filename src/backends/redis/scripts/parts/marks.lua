-- A mark is a sequence number that no job has, and the life of the queue in which it was taken.
return {
  take = function(queue)
    queue.sequence = queue.sequence + 1
    return { queue.createdAt, queue.sequence }
  end,

  -- What was put or entered its state before the mark has a number below this.
  limitOf = function(queue, mark)
    return not mark and math.huge or mark.createdAt == queue.createdAt and mark.sequence or 0
  end,
}
