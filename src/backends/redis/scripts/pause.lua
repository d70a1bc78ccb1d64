-- Pauses or resumes a queue.
--
-- ARGV[2]  for how many ms; 0 resumes
-- Answer   0
--#include finish
--#include pauses

pause(tonumber(ARGV[2]))
return finish(0)
