import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Client } from "../../src/client/node.ts";
import { freshQueue } from "../client/setup.ts";
import { startGateway } from "../support/gateway.ts";
import { cells, commandLine } from "./jobgate.ts";

const token = "an-admin-token-of-enough-length";
let gateway;
let client;
let jobgate;

beforeAll(async () => {
  gateway = await startGateway({ tokens: [{ name: "admin", token, allow: ["admin"], queues: ["*"] }] });
  client = new Client({ url: gateway.url, token });
  jobgate = commandLine(gateway.url, { JOBGATE_TOKEN: token });
});
afterAll(() => gateway.close());

const output = (args, input) => jobgate.output(args, input);
const json = (args) => jobgate.json(args);

test("a job is put, reserved, touched, released, buried, kicked and acknowledged", async () => {
  const queue = freshQueue();
  const id = await output(`put ${queue} hello --key k --priority 5 --keep 60 --meta type=a=b`);
  const reserve = async () => `${queue} ${id} --receipt ${(await json(`reserve ${queue}`)).jobs[0].receipt}`;

  const held = await reserve();
  await output(`touch ${held} --progress 0.5`);
  const fields = { body: "hello", key: "k", priority: 5, meta: { type: "a=b" }, progress: 0.5 };
  expect(await json(`peek ${queue} ${id}`)).toMatchObject(fields);
  await output(`release ${held} --delay 0`);
  expect(await jobgate(`ack ${held}`)).toMatchObject({ status: 1, stdout: "" });
  await output(`bury ${await reserve()} --reason why`);
  expect(cells(await output(`peek ${queue} --state buried`))).toEqual([
    ["ID", "STATE", "PRIORITY", "KEY", "ATTEMPTS", "REASON", "BODY"],
    [id, "buried", "5", "k", "2", "why", "hello"],
  ]);
  expect(await output(`kick ${queue}`)).toBe("Kicked 1 job.");
  await output(`ack ${await reserve()} --result sent`);
  expect((await client.result(queue, id)).text()).toBe("sent");
});

test("standard input is put byte for byte, and peek --raw gives it back", async () => {
  const queue = freshQueue();
  const bytes = Buffer.from([0xef, 0xbb, 0xbf, 0, 255, 13, 10, 10]);
  const id = await output(`put ${queue}`, bytes);
  expect((await jobgate(`peek ${queue} ${id} --raw`)).bytes).toEqual(bytes);
});

test("a table shows a body's control characters as text", async () => {
  const queue = freshQueue();
  await client.put(queue, "a\x1b[2J\n\u202eb", { key: "\x9b1m" });
  const [, row] = cells(await output(`peek ${queue}`));
  expect([row[3], row.at(-1)]).toEqual(["\\u009b1m", "a\\u001b[2J\\n\\u202eb"]);
});

test("a table shows the start of a large body, or the size of a binary one", async () => {
  const queue = freshQueue();
  await client.putBatch(queue, [{ body: "é".repeat(1000) }, { body: new Uint8Array(1000).fill(255) }]);
  const [, ...rows] = cells(await output(`peek ${queue}`));
  expect(rows.map((row) => row.at(-1))).toEqual([`${"é".repeat(59)}…`, "(1000 bytes)"]);
  expect((await json(`peek ${queue}`)).jobs[0].body).toHaveLength(1000);
});

test("a queue is paused, counted, resumed and purged", async () => {
  const queue = freshQueue();
  await Promise.all([client.put(queue, "a"), client.put(queue, "b"), client.put(queue, "c", { delay: 100 })]);
  await output(`pause ${queue}`);
  expect(await jobgate(`reserve ${queue} --json`)).toMatchObject({ status: 5, stdout: '{"jobs":[]}\n' });
  const row = cells(await output("stats")).find(([name]) => name === queue);
  expect([...row.slice(2, 6), row.at(-1)]).toEqual(["2", "1", "0", "0", "paused"]);
  await output(`resume ${queue}`);
  expect(await json(`stats ${queue}`)).toMatchObject({ ready: 2, paused: false });
  expect(await jobgate(`purge ${queue}`)).toMatchObject({ status: 2 });
  expect(await json(`purge ${queue} --state delayed`)).toEqual({ deleted: 1 });
  expect(await output(`purge ${queue} --all`)).toBe("Deleted 2 jobs.");
  expect(cells(await output("stats --backends"))[1]).toEqual(["main", "embedded", "up", "yes"]);
});

test("a minted token may do what it was given and no more", async () => {
  const queue = freshQueue();
  const minted = commandLine(gateway.url, { JOBGATE_TOKEN: await output(`token --allow put --queues ${queue}`) });
  expect(await minted(`put ${queue} x`)).toMatchObject({ status: 0 });
  expect(await minted(`reserve ${queue}`)).toMatchObject({ status: 4 });
});

test("--version is the package's, and each command has help with examples and a place in the docs", async () => {
  expect(await output("--version")).toBe(JSON.parse(readFileSync("package.json", "utf8")).version);
  const names = [...(await output("--help")).matchAll(/^ {2}(?!help|jobgate)(\w+) /gm)].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(["serve", "put", "work", "token"]));
  const page = readFileSync("docs/cli.md", "utf8");
  for (const name of names) {
    expect(await output(`${name} --help`)).toContain(`Examples:\n  jobgate ${name}`);
    expect(page).toContain(`\`jobgate ${name}`);
  }
});
