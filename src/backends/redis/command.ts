import { Command } from "ioredis";

export type Argument = string | number | Buffer;

/** Writes its buffers to the socket as they are. ioredis would first copy them all into one. */
export class UncopiedCommand extends Command {
  override toWritable(socket: object): string {
    const stream = socket as NodeJS.WritableStream;
    let text = `*${this.args.length + 1}\r\n$${this.name.length}\r\n${this.name}\r\n`;
    for (const arg of this.args as (string | Buffer)[]) {
      text += `$${Buffer.byteLength(arg)}\r\n`;
      if (typeof arg === "string") {
        text += `${arg}\r\n`;
      } else {
        stream.write(text);
        stream.write(arg);
        text = "\r\n";
      }
    }
    return text;
  }
}
