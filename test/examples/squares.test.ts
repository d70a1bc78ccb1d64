import { execFile, spawn } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/client/node.ts";
import { start } from "../cli/jobgate.ts";
import { closing, numbers, refuse, startRelay } from "../client/setup.ts";
import { blocksOf } from "../docs/pages.ts";
import { startGateway } from "../support/gateway.ts";
import { startNginx } from "../support/nginx.ts";

const token = "an-example-token-of-enough-length";
const tokens = [{ name: "example", token, allow: ["put", "work", "read"], queues: ["squares"] }];
const languages = ["shell", "python", "typescript"];

const variables = (url) => ({ JOBGATE_URL: url, JOBGATE_TOKEN: token, no_proxy: "*", PYTHONDONTWRITEBYTECODE: "1" });
const commandsOf = (language) => blocksOf(`examples/${language}/README.md`, "sh").join("").split("\n");

async function setUp() {
  const gateway = closing(await startGateway({ tokens }));
  return { gateway, client: new Client({ url: gateway.url, token }) };
}

/** In a process group, which takes its curl or its loader with it. */
function startWorker(language, url) {
  const env = { ...process.env, ...variables(url) };
  const { pid } = spawn("sh", ["-c", commandsOf(language)[0]], { env, detached: true, stdio: "ignore" });
  onTestFinished(() => void process.kill(-pid, "SIGKILL"));
}

test.each(languages)("the %s example prints what its README shows, also under a proxy's path", async (language) => {
  const { url } = closing(await startNginx((await setUp()).gateway.port, "/jobs"));
  startWorker(language, `${url}/`);
  const env = { ...process.env, ...variables(`${url}/`) };
  const { stdout } = await promisify(execFile)("sh", ["-c", commandsOf(language)[1]], { env });
  expect([stdout]).toEqual(blocksOf(`examples/${language}/README.md`, "text"));
});

test.each(["shell", "python"])(
  "the %s worker acknowledges in its reserves, and outlives an outage",
  async (language) => {
    const { gateway, client } = await setUp();
    const hangUp = (response) => response.destroy();
    const relay = await startRelay(gateway, [hangUp, undefined, refuse(503, "overloaded"), hangUp]);
    const ids = await client.putBatch(
      "squares",
      numbers(6).map((body) => ({ body })),
      { keep: 60 },
    );
    startWorker(language, relay.url);
    const results = await Promise.all(ids.map(async (id) => (await client.result("squares", id)).text()));
    expect(results).toEqual(["0", "1", "4", "9", "16", "25"]);
    expect(relay.requests.filter(({ url }) => !url.includes("/reservations?"))).toEqual([]);
  },
);

test.each([
  ["sh", "examples/shell/worker.sh"],
  ["python3", "examples/python/worker.py"],
])("with a wrong token, %s %s ends and says why", async (program, file) => {
  const env = { ...variables((await setUp()).gateway.url), JOBGATE_TOKEN: "a-wrong-token-of-enough-length" };
  expect(await start(program, [file], { env }).ended).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^.*token.*\n$/),
  });
});

test("the Python worker runs jobs at once, renews them, and finishes them at SIGTERM", async () => {
  const { gateway, client } = await setUp();
  const ids = await client.putBatch(
    "squares",
    numbers(6).map((body) => ({ body })),
    { keep: 60 },
  );
  const untilStopped = "import worker; worker.TTR = 1.5; worker.main(lambda body: worker.stopping.wait() and 'done')";
  const { child, ended } = start("python3", ["-c", untilStopped], {
    env: variables(gateway.url),
    cwd: "examples/python",
  });
  await expect.poll(() => client.counts("squares")).toMatchObject({ ready: 2, reserved: 4 });
  const reservedUntil = async () => Date.parse((await client.job("squares", ids[0])).reservedUntil);
  const first = await reservedUntil();
  await expect.poll(reservedUntil).toBeGreaterThan(first + 1500);

  child.kill("SIGTERM");
  expect(await ended).toMatchObject({ status: 0, stderr: "" });
  expect(await client.counts("squares")).toMatchObject({ ready: 2, reserved: 0 });
  expect(await client.job("squares", ids[0])).toMatchObject({ state: "completed", attempts: 1 });
});
