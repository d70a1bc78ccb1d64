import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { bytesOf, Client } from "../../src/client/node.ts";
import { closing, freshQueue, numbers, refuse, startRelay } from "../client/setup.ts";
import { startGateway } from "../support/gateway.ts";
import { removeDir, scratchDir, startBeanstalkd } from "../support/servers.ts";
import { commandLine, onTerminal } from "./jobgate.ts";

let gateway;
let client;
let jobgate;

beforeAll(async () => {
  gateway = await startGateway({ limits: { bodyBytes: 1000 } });
  client = new Client({ url: gateway.url });
  jobgate = commandLine(gateway.url);
});
afterAll(() => gateway.close());

async function bodiesOf(queue, encoding = "utf8") {
  const bodies = [];
  for await (const job of client.jobs(queue, { limit: 1000 })) {
    bodies.push(Buffer.from(bytesOf(job)).toString(encoding));
  }
  return bodies;
}

async function fileOf(text) {
  const dir = await scratchDir();
  onTestFinished(() => removeDir(dir));
  await writeFile(join(dir, "lines.txt"), text);
  return join(dir, "lines.txt");
}

/** A fault that lets its request through. */
const pass = undefined;

test.each([
  ["a clean file", "a\n Zoë \nc\n"],
  ["a BOM, CRLF, blank lines and no last newline", "\ufeffa\r\n\r\n Zoë \r\n \t\r\nc"],
  ["files joined by cat, each with a BOM", "\ufeffa\n\ufeff Zoë \nc\n\n"],
  ["lines that end in CR", "a\r Zoë \rc\r"],
])("%s gives the same jobs", async (_, text) => {
  const queue = freshQueue();
  expect(await jobgate(`put ${queue} --lines`, text)).toMatchObject({ status: 0, stdout: "Stored 3 jobs.\n" });
  expect(await bodiesOf(queue)).toEqual(["a", " Zoë ", "c"]);
});

test("a line in another encoding keeps its bytes", async () => {
  const queue = freshQueue();
  await jobgate(`put ${queue} --lines`, Buffer.from("Zoë\n", "latin1"));
  expect(await bodiesOf(queue, "latin1")).toEqual(["Zoë"]);
});

test.each([
  ["UTF-16", "--lines", Buffer.from("\ufeffa\nb\n", "utf16le"), "Save it as UTF-8"],
  ["an indented array as JSON", "--lines --content-type application/json", "\n[\n 1\n]\n", "Line 2 is not JSON"],
])("%s is refused with the cause", async (_, flags, input, cause) => {
  const queue = freshQueue();
  expect(await jobgate(`put ${queue} ${flags}`, input)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(cause),
  });
  expect(await bodiesOf(queue)).toEqual([]);
});

test("a file of many reads arrives whole and in order", async () => {
  const [queue, lines] = [freshQueue(), numbers(5000).map((number) => `${"é".repeat(number % 40)}${number}`)];
  const { stdout, stderr } = await jobgate(`put ${queue} --lines --json --file ${await fileOf(lines.join("\r\n"))}`);
  expect([stdout, stderr]).toEqual(['{"stored":5000}\n', ""]);
  expect(await bodiesOf(queue)).toEqual(lines);
});

test("a refused line is named, and resuming where it says stores each line once", async () => {
  const queue = freshQueue();
  const text = (fourth) => `a\n\nb\nc\n${fourth}\ne\n`;
  const failed = await jobgate(`put ${queue} --lines --batch-size 2 --json`, text("d".repeat(1001)));
  expect(failed).toMatchObject({ status: 1, stdout: '{"stored":2,"resumeFromLine":4}\n' });
  expect(failed.stderr).toMatch(/^jobgate: Line 5: .*limit is 1000.* Stored 2 jobs; resume with --from-line 4\.\n$/);
  await jobgate(`put ${queue} --lines --from-line 4`, text("d"));
  expect(await bodiesOf(queue)).toEqual(["a", "b", "c", "d", "e"]);
});

test("a lost answer and an outage store no line twice", async () => {
  const queue = freshQueue();
  const { url } = await startRelay(gateway, [pass, pass, "lose the answer", refuse(503, "backend_unavailable")]);
  expect(await commandLine(url)(`put ${queue} --lines --batch-size 2`, "a\nb\nc\nd\ne")).toMatchObject({ status: 0 });
  expect(await bodiesOf(queue)).toEqual(["a", "b", "c", "d", "e"]);
});

test("on a backend without idempotency keys, the lines in doubt are named", async () => {
  const beanstalkd = closing(await startBeanstalkd());
  const legacy = closing(await startGateway({ backends: { main: beanstalkd.url } }));
  const { url } = await startRelay(legacy, [pass, pass, pass, "lose the answer"]);
  expect(await commandLine(url)("put q --lines --batch-size 2", "a\nb\nc\nd\ne\n")).toMatchObject({
    status: 6,
    stderr: expect.stringContaining("Lines 3 to 4 are in doubt. Stored 2 jobs; resume with --from-line 3."),
  });
});

test("with an idempotency key, a second run adds only the new lines", async () => {
  const queue = freshQueue();
  await jobgate(`put ${queue} --lines --idempotency-key import`, "a\nb\n");
  await jobgate(`put ${queue} --lines --idempotency-key import --batch-size 1`, "a\nb\nc\n");
  expect(await bodiesOf(queue)).toEqual(["a", "b", "c"]);
});

test("a slow pipe's lines are put as they come, and Ctrl-C says where to resume", async () => {
  const queue = freshQueue();
  const { child, ended } = jobgate.start(`put ${queue} --lines`);
  child.stdin.write("a\nb\nunfinish");
  await expect.poll(() => bodiesOf(queue)).toEqual(["a", "b"]);
  child.kill("SIGINT");
  expect(await ended).toMatchObject({
    status: 130,
    stderr: "jobgate: Interrupted. Stored 2 jobs; resume with --from-line 3.\n",
  });
});

test("a terminal shows a progress bar", async () => {
  const file = await fileOf("a\nb\n");
  const stall = (response) => sleep(200).then(() => refuse(503, "overloaded")(response));
  const { url } = await startRelay(gateway, [pass, stall]);
  const { ended } = onTerminal("put", freshQueue(), "--lines", "--file", file, "--url", url);
  expect((await ended).stdout).toContain(`\r[${"#".repeat(30)}] 100% 2 jobs\x1b[K\r\x1b[KStored 2 jobs.`);
});
