import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort, startBeanstalkd } from "../support/servers.ts";
import { owned, runServe, serve } from "./serve.ts";

test("with nothing set it serves from ./jobgate-data, and says where it is and what it runs on", async () => {
  const { api, url, cwd, logged } = await serve();
  await api.queue("q").put("hello");
  expect(existsSync(join(cwd, "jobgate-data"))).toBe(true);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(logged()).toMatchObject([
    {
      msg: `Listening on ${url} (dashboard at ${url}/, API docs at ${url}/docs)`,
      backends: [{ name: "main", kind: "embedded", address: "embedded:./jobgate-data", up: true }],
    },
  ]);
});

test("every flag reaches its setting, over the variables and the file", async () => {
  const port = await freePort();
  const { url, cwd, api, logged } = await serve({
    settings: { host: "127.0.0.2", port: 1, data: "file", logLevel: "silent" },
    variables: { JOBGATE_HOST: "127.0.0.3", JOBGATE_PORT: "2", JOBGATE_DATA: "variable", JOBGATE_LOG_LEVEL: "error" },
    flags: ["--host", "localhost", "--port", String(port), "--data", "flag", "--log-level", "debug"],
  });
  expect(url).toBe(`http://localhost:${port}`);
  expect(["file", "variable", "flag"].filter((dir) => existsSync(join(cwd, dir)))).toEqual(["flag"]);
  await api.queue("q").put("hello");
  await expect.poll(() => logged(/^Request$/)).toHaveLength(1);
});

test("a put's value beats a rule's, which beats a BEANSTALK_ variable", async () => {
  const { url } = await owned(startBeanstalkd());
  const { api } = await serve({
    settings: { queues: [{ match: "ruled", priority: 6, delay: 0 }] },
    flags: ["--backend", url],
    variables: {
      BEANSTALK_DEFAULT_JOB_PRIORITY: "7",
      BEANSTALK_DEFAULT_JOB_DELAY: "500",
      BEANSTALK_DEFAULT_JOB_TTR: "42",
      BEANSTALK_READ_BUFFER_SIZE: "16",
    },
  });
  const body = "longer than the read buffer, é ".repeat(20);
  const stored = async (name, query) => api.queue(name).job(await api.queue(name).put(body, query));
  expect(await stored("plain")).toMatchObject({ body, priority: 7, state: "delayed", ttr: 42 });
  expect(await stored("ruled")).toMatchObject({ priority: 6, state: "ready", ttr: 42 });
  expect(await stored("ruled", { priority: 5, ttr: 9 })).toMatchObject({ priority: 5, ttr: 9 });
});

async function refusal(given) {
  const program = await runServe(given);
  expect(await program.exited).toBe(2);
  expect(program.stderr.trimEnd().split("\n")).toHaveLength(1);
  return program.stdout + program.stderr;
}

test.each([
  [{ settings: { queues: [{ match: "a", ttr: 0 }] } }, "queues[0].ttr must be"],
  [{ settings: { queues: [{ match: "a", keep: 1 }] }, flags: ["--backend", "kestrel://127.0.0.1"] }, "queues[0].keep"],
  [{ flags: ["--host", "0.0.0.0"] }, "Set JOBGATE_TOKEN or tokens, or give --no-auth."],
  [{ flags: ["--no-auth"], variables: { JOBGATE_TOKEN: "x".repeat(24) } }, "noAuth contradicts"],
])("%j stops the start with one line", async (given, sentence) => {
  expect(await refusal(given)).toContain(sentence);
});

test.each(["redis://:hunter2@127.0.0.1/x", "beanstalk://a:hunter2@127.0.0.1", "kestrel://a:hunter2@127.0.0.1"])(
  "the wrong URL %s is refused without its password",
  async (url) => {
    const output = await refusal({ settings: { backends: { jobs: url } } });
    expect(output).toContain("backends.jobs: ");
    expect(output).not.toContain("hunter2");
  },
);

test("a second gateway is told that the port, or the data directory, is taken", async () => {
  const { url, cwd } = await serve();
  const { port } = new URL(url);
  expect(await refusal({ flags: ["--port", port] })).toContain(`port ${port} (EADDRINUSE)`);
  expect(await refusal({ cwd })).toContain("is in use by another gateway");
});
