import type { Server } from "node:http";
import type { Socket } from "node:net";

/** A connection on which nothing moves for longer than any poll may wait is closed. */
export const MAX_SILENCE_MS = 330_000;
const REST_MS = 1000;

const isResting = (socket: Socket): boolean => !socket.timeout;

/**
 * Node restarts a connection's limit on silence at every read and write, which is 2% of a job's cycle. The function
 * that this gives stops it for up to a second, for a connection that has just been heard from.
 */
export function restingTimeouts(server: Server): (socket: Socket) => void {
  const resting: Socket[] = [];
  const resume = (): void => {
    // A route may have set a limit of its own since.
    for (const socket of resting.splice(0)) if (isResting(socket)) socket.setTimeout(server.timeout);
  };
  return (socket) => {
    if (isResting(socket)) return;
    socket.setTimeout(0);
    if (resting.push(socket) === 1) setTimeout(resume, REST_MS).unref();
  };
}
