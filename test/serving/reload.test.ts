import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { Agent, request } from "undici";
import { expect, test } from "vitest";
import { root, token, verdict } from "../access/setup.ts";
import { listening, ownDir, owned, runServe, serve } from "../serve/serve.ts";
import { connectApi } from "../support/api.ts";
import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/servers.ts";

const bearer = ({ token }) => ({ authorization: `Bearer ${token}` });

/** A gateway whose `reload` rewrites its file, sends SIGHUP, and resolves with the line that it logs. */
async function reloadable(settings) {
  const gateway = await listening(await runServe({ settings }), settings.tokens && bearer(root));
  async function reload(next) {
    const earlier = gateway.logged(/^Settings/).length;
    writeFileSync(join(gateway.cwd, "jobgate.yaml"), typeof next === "string" ? next : JSON.stringify(next));
    gateway.child.kill("SIGHUP");
    return until(() => gateway.logged(/^Settings/)[earlier], "the reload");
  }
  return Object.assign(gateway, { reload, as: (token) => owned(connectApi(gateway.url, { headers: bearer(token) })) });
}

function certify(dir, name) {
  const files = { cert: join(dir, `${name}.pem`), key: join(dir, `${name}.key`) };
  const selfSigned = `req -x509 -newkey ed25519 -nodes -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`;
  execFileSync("openssl", [...selfSigned.split(" "), "-out", files.cert, "-keyout", files.key], { stdio: "ignore" });
  return files;
}

test("a token and a certificate are rotated under load, and no request fails", async () => {
  const dir = await ownDir();
  const [tls, renewed] = [certify(dir, "first"), certify(dir, "second")];
  const ca = [tls, renewed].map(({ cert }) => readFileSync(cert));
  const [old, fresh] = [token("old", ["put"]), token("fresh", ["put"])];
  const gateway = await reloadable({ tls, tokens: [old] });
  const dispatcher = await owned(new Agent({ connect: { ca } }));
  const put = async (token, reset) => {
    const options = { method: "POST", body: "x", headers: bearer(token), dispatcher, reset };
    const { statusCode, body } = await request(`${gateway.url}/v1/queues/q/jobs`, options);
    await body.dump();
    return statusCode;
  };
  let inUse = old;
  const statuses = [];
  const callers = [true, false, false, false].map(async (reconnects) => {
    while (inUse) statuses.push(await put(inUse, reconnects));
  });
  const someRequests = (enough = statuses.length + 50) => until(() => statuses.length > enough, "requests");

  await someRequests();
  for (const file of ["cert", "key"]) copyFileSync(renewed[file], tls[file]);
  await gateway.reload({ tls, tokens: [old, fresh] });
  inUse = fresh;
  await someRequests();
  expect(await gateway.reload({ tls, tokens: [fresh] })).toMatchObject({ msg: "Settings reloaded" });
  await someRequests();
  inUse = undefined;
  await Promise.all(callers);

  expect(new Set(statuses)).toEqual(new Set([201]));
  expect(await put(old)).toBe(401);
  const socket = connect({ host: "127.0.0.1", port: new URL(gateway.url).port, ca });
  await once(socket, "secureConnect");
  expect(socket.getPeerCertificate().subject.CN).toBe("second");
  socket.end(`GET /v1/queues/q HTTP/1.1\r\nHost: localhost\r\n\r\n`);
  expect(await text(socket)).toMatch(/^HTTP\/1.1 401/);
});

test("a removed token's polls and streams end, with those that it minted, and others stay open", async () => {
  const leaving = token("leaving", ["admin"]);
  const gateway = await reloadable({ tokens: [root, leaving] });
  const [queue, idle] = [gateway.api.queue("q"), gateway.api.queue("idle")];
  const caller = await gateway.as(leaving);
  const minted = (await caller.post("/v1/tokens", { json: { allow: ["read"], queues: ["q"], allKeys: true } })).json;
  const events = `${queue.jobPath(await queue.put("x", { keep: 60 }))}/events`;
  const stream = await (await gateway.as(minted)).stream(events);
  const [ending, staying] = [caller.queue("idle").reserve({ wait: 300 }), idle.reserve({ wait: 300 })];
  await until(async () => (await idle.counts()).waiting === 2, "the polls");

  await gateway.reload({ tokens: [root] });
  expect(await ending).toEqual([]);
  expect(await stream.ended).toMatchObject([{ event: "state" }]);
  expect(await verdict((await gateway.as(minted)).get(events))).toBe("401 unauthorized");
  await idle.put("late");
  expect(await staying).toMatchObject([{ body: "late" }]);
});

test("rules, push, origins and the log's level follow the file, and the log names what needs a restart", async () => {
  const receiver = await owned(startReceiver());
  const backends = { main: "embedded:main", other: "embedded:other" };
  const gateway = await reloadable({ backends });
  const queue = gateway.api.queue("q");
  await queue.put("waiting");
  const origin = "https://app.example.com";
  const line = await gateway.reload({
    backends,
    queues: [{ match: "q", backend: "other", priority: 7, push: { url: receiver.url } }],
    cors: { origins: [origin] },
    logLevel: "debug",
    limits: { waiters: 5 },
  });
  expect(line.needRestart).toEqual(["limits.waiters", "queues[].backend"]);
  expect(await receiver.received(1)).toMatchObject([{ body: "waiting" }]);
  expect(await queue.counts()).toMatchObject({ backend: "main" });
  const { json, headers } = await gateway.api.get(`${queue.path}/policy`, { headers: { origin } });
  expect(json.effective.priority).toBe(7);
  expect(headers).toMatchObject({ "access-control-allow-origin": origin, "x-request-id": expect.any(String) });
});

test("a wrong file changes nothing, and the log says why", async () => {
  const gateway = await reloadable({ tokens: [root] });
  const others = { tokens: [token("other", ["admin"])], queues: [{ match: "q", priority: 7 }] };
  for (const [file, reason] of [
    ["tokens: [", "line 1"],
    ["", "removing all of them"],
    [{ ...others, tls: { cert: "missing.pem", key: "missing.key" } }, "tls.cert"],
    [{ ...others, schedules: [{ queue: "q", name: "s", cron: "never", job: { body: "x" } }] }, "schedules[0]"],
  ]) {
    expect(await gateway.reload(file)).toMatchObject({ level: 50, reason: expect.stringContaining(reason) });
    expect((await gateway.api.get("/v1/queues/q/policy")).json.effective.priority).toBe(1000);
  }
});

test("with no file, SIGHUP stops the gateway as SIGTERM does", async () => {
  const gateway = await serve();
  gateway.child.kill("SIGHUP");
  expect(await gateway.exited).toBe(0);
  expect(gateway.logged(/^Stopping/)).toMatchObject([{ signal: "SIGHUP" }]);
});
