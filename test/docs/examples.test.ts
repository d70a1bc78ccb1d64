import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { gatherSettings } from "../../src/config/sources.ts";
import { fileOf } from "../config/load.ts";
import { main, ownDir, owned, run } from "../serve/serve.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort, startRedis } from "../support/servers.ts";
import { blocksOf, manual, settingsOf, textOf, variablesOf } from "./pages.ts";

// A page's `sh` blocks that call curl run in order, in one shell, against a new gateway. An answer must have the status
// that its line's comment starts with, or else any 2xx. What can't be run here belongs in a `console` block.

const CURL = /(?<=^|[\s(])curl /g;
/** The test does these itself. */
const SET_UP = /^(npm |npx |git |cd |jobgate serve|export JOBGATE_TOKEN=)/;

// --connect-to sends every request to the test's gateway, so the commands keep their addresses.
const prelude = `
set -euo pipefail
jobgate() { node "$MAIN" "$@"; }
curl() {
  local head=$(mktemp -p .) code=0
  command curl -q --connect-to ":9324:127.0.0.1:$SQS_PORT" --connect-to "::127.0.0.1:$PORT" \\
    --noproxy '*' --max-time 30 -sS -D "$head" "$@" || code=$?
  echo "$EXAMPLE $(awk '/^HTTP/ { status = $2 } END { print status }' "$head")" >> statuses
  return $code
}`;

const commandsOf = (page) =>
  blocksOf(page, "sh")
    .filter((block) => block.match(CURL))
    .flatMap((block) => block.split(/(?<!\\)\n/))
    .filter((line) => !SET_UP.test(line));

async function runPage(page, lines, moreSettings = {}) {
  const file = settingsOf(page).find((block, at) => at === 0 && !parse(block).backends) ?? "";
  const variables = variablesOf(file);
  if (lines.join().includes("$JOBGATE_TOKEN")) variables.JOBGATE_TOKEN = "the-admin-token-of-this-test";
  const sqsPort = String(await freePort());
  const settings = gatherSettings({ config: await fileOf(file), host: "127.0.0.1", port: "0", sqsPort }, variables);
  const { port, url } = await owned(startGateway({ ...settings, ...moreSettings }));

  const script = [prelude, ...lines.map((line, at) => line.replace(CURL, `EXAMPLE=${at} curl `))].join("\n");
  const shell = await run(["bash", "-c", script], {
    variables: { ...variables, MAIN: main, PORT: String(port), SQS_PORT: sqsPort, JOBGATE_URL: url },
  });
  const exitCode = await shell.exited;
  const statuses = readFileSync(join(shell.cwd, "statuses"), { encoding: "utf8", flag: "a+" });
  const got = lines.map((_, at) => [...statuses.matchAll(new RegExp(`^${at} (.*)`, "gm"))].map(([, status]) => status));
  const faults = lines.flatMap((line, at) => {
    if (!line.replace(/(^|\s)#.*/, "").match(CURL)) return [];
    const expected = new RegExp(/\s# ([1-5]\d\d)\b/.exec(line)?.[1] ?? "2..");
    const right = got[at].length > 0 && got[at].every((status) => expected.test(status));
    return right ? [] : [`${line} got ${got[at].join() || "no answer"}`];
  });
  return exitCode === 0 ? faults : [...faults, `exit code ${exitCode}: ${shell.stderr}`];
}

const pages = manual.filter((page) => commandsOf(page).length > 0);

test.each(pages)("the curl examples of %s work as pasted", async (page) => {
  expect(await runPage(page, commandsOf(page))).toEqual([]);
});

test("each guide opens with commands that are run here", () => {
  const guides = manual.filter((page) => page.startsWith("docs/guide/"));
  const opensWithCommands = (page) => {
    const [opening] = textOf(page).split("\n## ");
    return pages.includes(page) && opening.includes(blocksOf(page, "sh")[0]);
  };
  expect(guides.length).toBeGreaterThan(0);
  expect(guides.filter((page) => !opensWithCommands(page))).toEqual([]);
});

test("the guide to outgrowing one machine moves the old store's jobs to Redis", async () => {
  const page = "docs/guide/outgrowing.md";
  const [data, redis] = await Promise.all([ownDir(), owned(startRedis())]);
  const before = await startGateway({ data });
  await fetch(`${before.url}/v1/queues/emails/jobs`, { method: "POST", body: "old" }).finally(before.close);

  const file = settingsOf(page)[0].replace("redis://127.0.0.1:6379", redis.url).replace("./jobgate-data", data);
  expect(await runPage(page, commandsOf(page), parse(file))).toEqual([]);

  const after = await owned(startGateway({ backends: { main: redis.url } }));
  expect(await (await fetch(`${after.url}/v1/queues/emails/jobs`)).json()).toMatchObject({ jobs: [{ body: "old" }] });
});

test("the examples are found, and a wrong one is noticed", async () => {
  expect(pages).toEqual(expect.arrayContaining(["README.md", "docs/api.md"]));
  const wrong = ["answer=$(curl localhost:8300/nowhere | cat)", "curl localhost:8300/healthz # 201"];
  expect(await runPage("README.md", wrong)).toEqual([`${wrong[0]} got 404`, `${wrong[1]} got 200`]);
});
