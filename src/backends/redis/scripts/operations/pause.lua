-- Takes  forMs; 0 resumes
return function(queue, operation)
  require("pauses")(queue, operation.forMs)
  return {}
end
