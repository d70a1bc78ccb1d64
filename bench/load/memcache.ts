import { once } from "node:events";
import { connect } from "node:net";
import { body, freshName } from "./jobs.ts";

/** Cycles a second in Kestrel's own protocol with reliable reads, one command at a time on each connection. */
export async function bareKestrelRate(url: string, seconds: number, connections = 64): Promise<number> {
  const { hostname, port } = new URL(url);
  const queue = freshName();
  const steps = [
    { command: `set ${queue} 0 0 ${body.length}\r\n${body}\r\n`, answer: /^STORED\r\n$/ },
    { command: `get ${queue}/open\r\n`, answer: new RegExp(`^VALUE \\S+ 0 ${body.length}\r\n${body}\r\nEND\r\n$`) },
    { command: `get ${queue}/close\r\n`, answer: /^END\r\n$/ },
  ];
  const start = performance.now();
  let cycles = 0;

  async function drive() {
    const socket = connect({ host: hostname, port: Number(port), noDelay: true, timeout: 10_000 }).setEncoding(
      "latin1",
    );
    let [step, received] = [0, ""];
    socket.on("timeout", () => socket.destroy(new Error("Kestrel stopped answering")));
    socket.on("end", () => socket.destroy(new Error("Kestrel closed a connection")));
    socket.on("data", (text) => {
      received += text;
      if (!received.endsWith(received.startsWith("VALUE") ? "END\r\n" : "\r\n")) return;
      if (!steps[step]!.answer.test(received)) return void socket.destroy(new Error(`Kestrel answered ${received}`));
      [step, received] = [(step + 1) % steps.length, ""];
      if (step === 0) cycles++;
      if (step === 0 && performance.now() - start > seconds * 1000) socket.destroy();
      else socket.write(steps[step]!.command);
    });
    socket.write(steps[0]!.command);
    await once(socket, "close");
  }

  await Promise.all(Array.from({ length: connections }, drive));
  return (1000 * cycles) / (performance.now() - start);
}
