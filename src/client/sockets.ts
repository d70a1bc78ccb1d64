import { hostname } from "node:os";
import { invalid } from "./error.ts";
import type { Outgoing } from "./transport.ts";

// What holds for any transport on Node's sockets.

/** The connection was never made, or its TLS handshake failed. */
export const neverSent = ({ code = "", syscall, message }: Error & { code?: string; syscall?: string }) =>
  syscall === "connect" ||
  syscall === "getaddrinfo" ||
  /^ECONNREFUSED|CONNECT_TIMEOUT|CERT|SIGNATURE/.test(code) ||
  message.includes("wrong version number");

/** The usual cause is a token read from a file, with its last newline. */
export function checkToken({ headers }: Outgoing): void {
  if (/[^ -~]/.test(headers.authorization ?? "")) {
    throw invalid("The token has a line break or another character that a header can't hold. Remove it.");
  }
}

export const workerName = `${hostname().slice(0, 64)}:${process.pid}`;
