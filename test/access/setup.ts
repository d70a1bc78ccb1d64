import { once } from "node:events";
import { connect } from "node:net";
import { pino } from "pino";
import { expect, onTestFinished } from "vitest";
import { createGateway } from "../../src/index.ts";
import { connectApi } from "../support/api.ts";
import { during } from "../support/during.ts";
import { startGateway } from "../support/gateway.ts";
import { removeDir, scratchDir } from "../support/servers.ts";

export const secretOf = (name) => `the-secret-of-${name}-0123456789`;

/** An entry of the `tokens` setting. */
export const token = (name, allow, more = {}) => ({ name, token: secretOf(name), allow, ...more });

export const root = token("root", ["admin"]);

/** A gateway for the length of a test. `as(secret)` is a caller, and `admin` is one with the token `root`. */
export async function serve(settings = {}, options = {}) {
  const gateway = await during(startGateway(settings, options));
  const callers = [];
  onTestFinished(() => Promise.all(callers.map((caller) => caller.close())));

  function as(secret) {
    callers.push(connectApi(gateway.url, { headers: secret ? { authorization: `Bearer ${secret}` } : {} }));
    return callers.at(-1);
  }

  const admin = as(root.token);
  async function mint(json, maker = admin) {
    const answer = await maker.post("/v1/tokens", { json });
    expect(answer.status, answer.text).toBe(201);
    return answer.json.token;
  }

  return { ...gateway, as, admin, anyone: as(), mint };
}

/** The app of a gateway that doesn't listen. */
export async function build(settings) {
  const data = await scratchDir();
  onTestFinished(() => removeDir(data));
  return (await during(createGateway({ data, logLevel: "error", ...settings }))).app;
}

/** Like `serve`, with the log's lines in `lines`. */
export async function serveLogged(settings) {
  const lines = [];
  const logger = pino({ level: "debug" }, { write: (line) => lines.push(JSON.parse(line)) });
  return { ...(await serve(settings, { logger })), lines };
}

/** An answer in a word or two: `201`, `403 forbidden`. */
export async function verdict(answering) {
  const { status, headers, bytes } = await answering;
  const refused = headers["content-type"] === "application/problem+json" && bytes.length > 0;
  return refused ? `${status} ${JSON.parse(bytes).code}` : `${status}`;
}

/** A connection on which a test writes the bytes itself. `closed` resolves with all that came back. */
export async function dial(port, text = "") {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  const line = { socket, heard: "", closed: new Promise((resolve) => socket.on("close", () => resolve(line.heard))) };
  socket.on("data", (bytes) => (line.heard += bytes));
  await once(socket, "connect");
  socket.write(text);
  return line;
}

/** The head of an HTTP request. */
export const head = (requestLine, ...headers) =>
  [`${requestLine} HTTP/1.1`, "Host: localhost", ...headers, "", ""].join("\r\n");
