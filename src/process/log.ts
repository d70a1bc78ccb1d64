import { destination, type Logger, pino } from "pino";

const MAX_UNWRITTEN_BYTES = 2 ** 20;

/** JSON lines, or lines for people when standard output is a terminal. */
export async function createLogger(level: string): Promise<Logger> {
  const format = process.stdout.isTTY ? await forPeople() : (line: string) => line;
  // A full disk or a closed terminal costs log lines, not the gateway.
  const output = destination({ sync: true, maxLength: MAX_UNWRITTEN_BYTES }).on("error", () => {});
  // pino isn't given the stream itself: it would flush it before an exit, for ever if writing fails.
  return pino({ level }, { write: (line) => output.write(format(line)) });
}

async function forPeople(): Promise<(line: string) => string> {
  const { prettyFactory } = await import("pino-pretty");
  return prettyFactory({ ignore: "pid,hostname", translateTime: "SYS:HH:MM:ss", singleLine: true });
}
