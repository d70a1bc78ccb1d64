import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { spawnKestrel } from "../support/kestrel.ts";
import { accepts, freePort, startBeanstalkd, startRedis, until } from "../support/servers.ts";
import { main, owned, run, serve } from "./serve.ts";

const put = (api, queue) => api.post(`/v1/queues/${queue}/jobs`, { body: "hello" });

test.each([
  ["Redis", startRedis],
  ["beanstalkd", startBeanstalkd],
  ["Kestrel", spawnKestrel],
])("%s may be down at the start, and gets one line each time that it goes or returns", async (_, start) => {
  const server = await owned(start());
  await server.stop();
  const { api, logged } = await serve({
    settings: {
      backends: { main: "embedded:data", remote: server.url },
      queues: [{ match: "far", backend: "remote" }],
    },
  });
  expect(logged(/^Listening/)[0].backends).toMatchObject([{ up: true }, { name: "remote", up: false }]);

  async function expectOutage() {
    for (let tries = 0; tries < 20; tries++) expect((await put(api, "far")).json.code).toBe("backend_unavailable");
    expect((await put(api, "near")).status).toBe(201);
    await server.start();
    await until(async () => (await put(api, "far")).status === 201, "service to resume");
  }
  await expectOutage();
  await server.stop();
  await until(() => logged(/is down/).length === 2, "the gateway to notice");
  await expectOutage();

  const outage = [
    { msg: "Backend is down", backend: "remote", level: 40, reason: expect.stringMatching(/\w/) },
    { msg: "Backend is back", backend: "remote", level: 30 },
  ];
  await expect.poll(() => logged(/^(?!Listening|.*only in memory)/)).toMatchObject([...outage, ...outage]);
});

test("no password, right or wrong, reaches the log or an answer", async () => {
  const { port } = await owned(startRedis("--requirepass", "hunter2-right"));
  const gateway = await serve({
    settings: {
      logLevel: "trace",
      backends: {
        right: `redis://:hunter2-right@127.0.0.1:${port}`,
        wrong: `redis://:hunter2-wrong@127.0.0.1:${port}`,
        cluster: `redis+cluster://:hunter2-wrong@127.0.0.1:${port}`,
        sentinel: `redis+sentinel://:hunter2-right@127.0.0.1:${port}/main?sentinelPassword=hunter2-wrong`,
      },
      queues: ["wrong", "cluster", "sentinel"].map((name) => ({ match: name, backend: name })),
    },
  });
  const { api, child } = gateway;
  const puts = await Promise.all(["right", "wrong", "cluster", "sentinel"].map((queue) => put(api, queue)));
  expect(puts.map(({ status }) => status)).toEqual([201, 503, 503, 503]);
  const looks = await Promise.all(["/v1/backends", "/v1/queues", "/metrics"].map((path) => api.get(path)));
  child.kill("SIGTERM");
  await gateway.exited;
  expect(gateway.logged(/is down/)).toHaveLength(3);
  const said = [gateway.stdout, gateway.stderr, ...[...puts, ...looks].map(({ text }) => text)];
  expect(said.join()).not.toContain("hunter2");
});

test("at debug each request has a line, under the id that its answer carries", async () => {
  const { api, logged } = await serve({ flags: ["--log-level", "debug"] });
  const ids = [await put(api, "a"), await put(api, "b")].map(({ headers }) => headers["x-request-id"]);
  expect(new Set(ids).size).toBe(2);
  await expect
    .poll(() => logged(/^Request$/))
    .toMatchObject(["a", "b"].map((queue, at) => ({ requestId: ids[at], method: "POST", queue, status: 201 })));
});

test("a log that can't be written stops neither the service nor its stop", async () => {
  const port = await freePort();
  const { child, exited } = await run(["sh", "-c", 'exec "$@" 1</dev/null', "sh", process.execPath, main, "serve"], {
    variables: { JOBGATE_PORT: String(port), JOBGATE_LOG_LEVEL: "debug" },
  });
  await until(() => accepts(port), "the gateway to start");
  const api = await owned(connectApi(`http://127.0.0.1:${port}`));
  for (const queue of ["a", "b", "c"]) expect((await put(api, queue)).status).toBe(201);
  child.kill("SIGTERM");
  expect(await exited).toBe(0);
});

const showFirstLineThenHangUp = `
import os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
with open(terminal, "rb") as screen: sys.stdout.buffer.write(screen.readline())
signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
signal.alarm(30)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))`;

test("on a terminal the log is for people, and closing the terminal stops the gateway", async () => {
  const program = await run(["python3", "-c", showFirstLineThenHangUp, process.execPath, main, "serve"]);
  expect(await program.exited).toBe(0);
  expect(stripVTControlCharacters(program.stdout)).toMatch(/^\[\d\d:\d\d:\d\d\] INFO: Listening on http/);
});
