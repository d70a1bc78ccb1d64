import { type Server, Socket } from "node:net";

type Writev = NonNullable<Socket["_writev"]>;

/** Node follows each answer that has a body with an empty chunk. Writing the two as a vector is 3% of a job's cycle. */
export function writeAnswersPlainly(server: Server): void {
  server.on("connection", (socket) => {
    socket._writev = writev;
  });
}

const writev: Writev = function (this: Socket, chunks, done) {
  const [first, second] = chunks;
  if (chunks.length === 2 && second!.chunk === "") this._write(first!.chunk, first!.encoding, done);
  else Socket.prototype._writev!.call(this, chunks, done);
};
