import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Health } from "../../src/backends/health.ts";
import { openDriver } from "../support/driver.ts";
import { during } from "../support/during.ts";
import {
  freePort,
  redisCall,
  removeDir,
  scratchDir,
  startRedis,
  startRedisCluster,
  until,
} from "../support/servers.ts";
import { bodiesOf, listAll, openQueue, problem, watching } from "./subject.ts";

const documentedRule = /^ACL SETUSER jobgate (.*?[^\\])$/ms
  .exec(readFileSync(new URL("../../docs/redis.md", import.meta.url), "utf8"))[1]
  .replace("PASSWORD", "s3cr@t")
  .split(/[\s\\]+/);

async function startWithUser(...rule) {
  const server = await during(startRedis());
  await redisCall(server.port, "ACL", "SETUSER", "jobgate", ...rule);
  return { server, url: `redis://jobgate:s3cr%40t@127.0.0.1:${server.port}/1` };
}

test("the documented ACL rule allows all that the backend does", async () => {
  const { server, url } = await startWithUser(...documentedRule);
  const { backend, queue, put, take, settle } = await openQueue(url, {}, { maxPerKey: 2 });
  const options = { key: "k", keepMs: 60_000, ttlMs: 60_000 };
  await (await watching(queue)).after(() => put("x".repeat(10_000), { ...options, unique: "u" }));
  await put("second", {
    ...options,
    priority: 5,
    idempotency: { key: "i", position: 0, digest: 1, windowMs: 60_000 },
  });
  expect((await queue.peek({ state: "ready", limit: 5, maxBytes: 2 ** 20 })).items).toHaveLength(2);
  await put("third", options);
  expect(await settle(await take(2))).toEqual([undefined, undefined]);
  const address = { queue: "jobs", kind: "schedule", name: "n" };
  const records = [{ ...address, expect: "", announce: true, next: { version: "1", dueAt: 1, value: "v" } }];
  await queue.store.commit({ records });
  expect((await backend.store.due()).records).toEqual({ schedule: 1 });
  expect(await backend.store.dueRecords("schedule", 5)).toMatchObject([address]);
  expect((await backend.store.listRecords({ kind: "schedule", limit: 5 })).items).toMatchObject([address]);
  expect(await listAll(queue, { state: "completed", before: await queue.mark() })).toHaveLength(2);
  await queue.counts();
  await queue.pause(60_000);
  expect(await backend.list({ limit: 10 })).toEqual(["jobs"]);
  await queue.sweep({ action: "forget" });
  await backend.status();
  expect(await redisCall(server.port, "ACL", "LOG")).toEqual([]);
});

test.each([
  ["-zpopmin", "ZPOPMIN"],
  ["-evalsha", "EVALSHA"],
  ["-wait", "WAIT"],
  ["resetchannels", "PUBLISH"],
  ["resetkeys", "EVAL on jobgate:"],
])("a user with %s is refused at the start, before a script can stop half-way", async (change, command) => {
  const { url } = await startWithUser(...documentedRule, change);
  await expect(openDriver(url, { replicas: 1 })).rejects.toThrow(new RegExp(`may not run .*${command}`));
});

test.each([
  [":wr0ng@", "WRONGPASS"],
  ["", "NOAUTH"],
])("the login '%s' gets %s, and no password is shown", async (login, words) => {
  const server = await during(startRedis("--requirepass", "s3cret"));
  const { put } = await openQueue(`redis://${login}127.0.0.1:${server.port}`);
  const error = await put().catch((refused) => refused);
  expect(error).toMatchObject(problem("backend_unavailable", words));
  expect(error.message).not.toMatch(/wr0ng|s3cret/);
  await (await openQueue(`redis://:s3cret@127.0.0.1:${server.port}`)).put();
});

test.each([
  ["-cluster|slots", "CLUSTER SLOTS"],
  ["-hset", "HSET"],
])("on a Cluster, a user with %s is refused at the start", async (change, command) => {
  const { nodes } = await during(startRedisCluster(1));
  await redisCall(nodes[0].port, "ACL", "SETUSER", "jobgate", ...documentedRule, change);
  await expect(openDriver(`redis+cluster://jobgate:s3cr%40t@127.0.0.1:${nodes[0].port}`)).rejects.toThrow(command);
});

/** A certificate that is its own authority, and the settings of a server that has it. */
async function certify(name) {
  const dir = await scratchDir();
  onTestFinished(() => removeDir(dir));
  const [certFile, keyFile, port] = [join(dir, "cert.pem"), join(dir, "key.pem"), await freePort()];
  const request = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=${name}`;
  execFileSync("openssl", [...request.split(" "), "-keyout", keyFile, "-out", certFile], { stdio: "pipe" });
  const [cert, key] = [certFile, keyFile].map((file) => readFileSync(file, "utf8"));
  const files = ["--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certFile];
  return { cert, key, port, settings: ["--tls-port", port, ...files] };
}

test("a Cluster that announces an IP address is trusted by the name in the URL, and else the log says why not", async () => {
  const { cert, key, port, settings } = await certify("DNS:localhost");
  const announcing = ["--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1"];
  await during(startRedisCluster(1, ...settings, ...announcing));
  const tls = { ca: cert, cert, key };
  const { put, take } = await openQueue(`redis+cluster://localhost:${port}`, { tls });
  await until(() => put("sealed"));
  expect(bodiesOf(await take())).toEqual(["sealed"]);

  const logged = [];
  await openQueue(`redis+cluster://127.0.0.1:${port}`, {
    tls,
    health: new Health("test", (_, why) => logged.push(why)),
  });
  expect(logged).toEqual([expect.stringMatching(new RegExp(`127.0.0.1:${port}: .*certificate`))]);
});

test("rediss:// checks the server's certificate, and presents its own", async () => {
  const { cert, key, port, settings } = await certify("IP:127.0.0.1");
  await during(startRedis(...settings));
  const url = `rediss://127.0.0.1:${port}`;

  const { queue, put, take } = await openQueue(url, { tls: { ca: cert, cert, key } });
  await (await watching(queue)).after(() => put("sealed"));
  expect(bodiesOf(await take())).toEqual(["sealed"]);

  const untrusting = await openQueue(url, { tls: { cert, key } });
  await expect(untrusting.put()).rejects.toMatchObject(problem("backend_unavailable", "certificate"));
  const anonymous = await openQueue(url, { tls: { ca: cert } });
  await expect(anonymous.put()).rejects.toMatchObject(problem("backend_unavailable"));
});
