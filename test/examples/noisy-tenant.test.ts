import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { blocksOf } from "../docs/pages.ts";
import { startGateway } from "../support/gateway.ts";
import { removeDir, scratchDir } from "../support/servers.ts";

const run = promisify(execFile);

async function gatewayWith(settings = {}) {
  const dir = await scratchDir();
  onTestFinished(() => removeDir(dir));
  const gateway = await startGateway({ backends: { main: `embedded:${dir}` }, ...settings });
  onTestFinished(() => gateway.close());
  return gateway;
}

test("the noisy-tenant demonstration prints what its README shows", async () => {
  const { url } = await gatewayWith();
  const { stdout } = await run(process.execPath, ["examples/noisy-tenant/demo.mjs"], { env: { JOBGATE_URL: url } });
  expect([stdout]).toEqual(blocksOf("examples/noisy-tenant/README.md", "text"));
});

test("the commands on the page about keys deliver what their comments say", async () => {
  const { port } = await gatewayWith();
  const commands = blocksOf("docs/guide/tenants.md", "sh").join("").replaceAll("localhost:8300", `127.0.0.1:${port}`);
  const { stdout } = await run("sh", ["-ec", `curl() { command curl -fsS --noproxy '*' "$@" && echo; }\n${commands}`]);

  const answers = stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
  expect(answers.flatMap(({ jobs }) => (jobs ? [jobs.map((job) => job.body).join(", ")] : []))).toEqual([
    "acme 1, zenith 1, acme 2, acme 3",
    "hello world, Charlie Brown",
    "Snoopy",
    "open 8",
    "deposit 7",
    "attic 20, cellar 11, attic 21",
  ]);
  expect(answers.filter((answer) => "ready" in answer)).toMatchObject([{ keys: 2 }, { ready: 3, dropped: 2 }]);
});
