import { hostname } from "node:os";

// What holds for any transport on Node's sockets.

/** The connection was never made, or its TLS handshake failed. */
export const neverSent = ({ code = "", syscall, message }: Error & { code?: string; syscall?: string }) =>
  syscall === "connect" ||
  syscall === "getaddrinfo" ||
  /^ECONNREFUSED|CONNECT_TIMEOUT|CERT|SIGNATURE/.test(code) ||
  message.includes("wrong version number");

export const workerName = `${hostname().slice(0, 64)}:${process.pid}`;
