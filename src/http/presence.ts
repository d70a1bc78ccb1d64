import type { FastifyReply } from "fastify";

// Whether the client of a request is still there.

const NOTHING = Buffer.alloc(0);

/** Node doesn't close an answer that waits behind another when their connection dies, so what it holds would leak. */
export function closeWithSocket({ raw: answer, request }: FastifyReply): void {
  if (answer.socket) return;
  const socket = request.raw.socket.setMaxListeners(0);
  const close = (): boolean => answer.emit("close");
  socket.once("close", close);
  answer.once("socket", () => socket.off("close", close));
}

export function isGone(reply: FastifyReply): boolean {
  return reply.request.raw.socket.writable === false;
}

export function whenGone(reply: FastifyReply, listener: () => void): void {
  if (isGone(reply)) listener();
  else reply.raw.once("close", listener);
}

/** Once an answer has been sent, tells whether the connection took all of it. */
export function whenWritten(reply: FastifyReply, listener: (written: boolean) => void): void {
  const { socket } = reply.request.raw;
  if (socket.errored) listener(false);
  // It waits behind the answer to an earlier request of the same connection.
  else if (!reply.raw.socket) reply.raw.once("close", () => listener(reply.raw.writableFinished));
  // An answer that closes its connection has ended the socket, which then takes no further write.
  else if (!socket.writableLength || socket.writableEnded) listener(true);
  else socket.write(NOTHING, (error) => listener(!error));
}
