import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openDriver } from "../support/driver.ts";
import { during } from "../support/during.ts";
import { freePort, redisCall, removeDir, scratchDir, startRedis } from "../support/servers.ts";
import { bodiesOf, openQueue, problem, watching } from "./subject.ts";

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
  await queue.pause(60_000);
  expect(await backend.list({ limit: 10 })).toEqual(["jobs"]);
  await queue.sweep({ action: "forget" });
  await backend.status();
  expect(await redisCall(server.port, "ACL", "LOG")).toEqual([]);
});

test.each([
  ["-zpopmin", "ZPOPMIN"],
  ["resetchannels", "PUBLISH"],
  ["resetkeys", "EVAL on jobgate:"],
])("a user with %s is refused at the start, before a script can stop half-way", async (change, command) => {
  const { url } = await startWithUser(...documentedRule, change);
  await expect(openDriver(url)).rejects.toThrow(new RegExp(`may not run .*${command}`));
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

test("rediss:// checks the server's certificate, and presents its own", async () => {
  const dir = await scratchDir();
  onTestFinished(() => removeDir(dir));
  const [certFile, keyFile, port] = [join(dir, "cert.pem"), join(dir, "key.pem"), await freePort()];
  const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-keyout", keyFile, "-out", certFile], { stdio: "pipe" });
  const [cert, key] = [certFile, keyFile].map((file) => readFileSync(file, "utf8"));
  await during(
    startRedis(
      "--tls-port",
      port,
      "--tls-cert-file",
      certFile,
      "--tls-key-file",
      keyFile,
      "--tls-ca-cert-file",
      certFile,
    ),
  );
  const url = `rediss://127.0.0.1:${port}`;

  const { queue, put, take } = await openQueue(url, { tls: { ca: cert, cert, key } });
  await (await watching(queue)).after(() => put("sealed"));
  expect(bodiesOf(await take())).toEqual(["sealed"]);

  const untrusting = await openQueue(url, { tls: { cert, key } });
  await expect(untrusting.put()).rejects.toMatchObject(problem("backend_unavailable", "certificate"));
  const anonymous = await openQueue(url, { tls: { ca: cert } });
  await expect(anonymous.put()).rejects.toMatchObject(problem("backend_unavailable"));
});
