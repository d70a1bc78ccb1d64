import { expect, test } from "vitest";
import { fileOf, load, refusal } from "./load.ts";

const SECRET = "correct-horse-battery-staple";
const urlOf = ({ backends }) => backends[0].options.url;

test("with nothing set, the gateway is on loopback and keeps jobs in ./jobgate-data", async () => {
  const config = await load({});
  expect(config).toMatchObject({ host: "127.0.0.1", port: 8300, logLevel: "info", tokens: [] });
  expect(urlOf(config)).toBe("embedded:./jobgate-data");
});

test.each([
  ["host", "JOBGATE_HOST", ["127.0.0.2", "127.0.0.3", "127.0.0.4"], ({ host }) => host],
  ["port", "JOBGATE_PORT", ["1", "2", "0"], ({ port }) => String(port)],
  ["logLevel", "JOBGATE_LOG_LEVEL", ["warn", "error", "debug"], ({ logLevel }) => logLevel],
  ["data", "JOBGATE_DATA", ["a", "b", "c"], (config) => urlOf(config).replace("embedded:", "")],
])("%s: the flag beats %s, which beats the file", async (name, variable, [inFile, inVariable, inFlag], read) => {
  const [file, variables] = [`${name}: ${inFile}`, { [variable]: inVariable }];
  expect(read(await load({ file, variables: { [variable]: "" } }))).toBe(inFile);
  expect(read(await load({ file, variables }))).toBe(inVariable);
  expect(read(await load({ file, variables, flags: { [name]: inFlag } }))).toBe(inFlag);
});

test("--backend beats JOBGATE_BACKEND, and either replaces only the first backend's URL", async () => {
  const file = "backends: { one: { url: 'redis://file', timeout: 2 }, two: 'beanstalk://other' }";
  const variables = { JOBGATE_BACKEND: "redis://variable" };
  expect(urlOf(await load({ file, variables }))).toBe("redis://variable");
  expect((await load({ file, variables, flags: { backend: "redis://flag" } })).backends).toMatchObject([
    { name: "one", options: { url: "redis://flag", timeoutMs: 2000 } },
    { name: "two", options: { url: "beanstalk://other" } },
  ]);
});

test("--config beats JOBGATE_CONFIG", async () => {
  const variables = { JOBGATE_CONFIG: await fileOf("port: 1") };
  expect((await load({ variables })).port).toBe(1);
  expect((await load({ variables, file: "port: 2" })).port).toBe(2);
});

test("a data directory moves an embedded backend, and never replaces another kind", async () => {
  const variables = { JOBGATE_DATA: "b" };
  expect(urlOf(await load({ file: "backends: { main: 'embedded:a' }", variables }))).toBe("embedded:b");
  expect(urlOf(await load({ variables, flags: { backend: "embedded:c" } }))).toBe("embedded:c");
  expect(urlOf(await load({ variables: { JOBGATE_BACKEND: "embedded:b" }, flags: { data: "c" } }))).toBe("embedded:c");

  const file = "backends: { main: 'redis://h' }";
  expect(urlOf(await load({ file, variables }))).toBe("redis://h");
  expect(await refusal({ file, flags: { data: "c" } })).toMatch(/^--data is for the embedded store/);
  expect(await refusal({ flags: { data: "c", backend: "embedded:d" } })).toMatch(/^--data is for/);
});

test("beyond loopback it takes a token or --no-auth, which beats JOBGATE_NO_AUTH and the file", async () => {
  const [file, off] = ["host: 0.0.0.0", { JOBGATE_NO_AUTH: "0" }];
  expect(await refusal({ file })).toMatch(/^host: with no token.*JOBGATE_TOKEN.*--no-auth/);
  expect(await refusal({ file: `${file}\nnoAuth: true`, variables: off })).toMatch(/^host: with no token/);
  for (const given of [
    { variables: off, flags: { noAuth: true } },
    { variables: { JOBGATE_NO_AUTH: "true" } },
    { variables: { JOBGATE_TOKEN: SECRET } },
  ]) {
    expect((await load({ file, ...given })).host).toBe("0.0.0.0");
  }
});

test("JOBGATE_TOKEN adds an admin token to those of the file", async () => {
  const file = `tokens: [{ name: shop, token: ${SECRET}-2, allow: [put] }]`;
  expect((await load({ file, variables: { JOBGATE_TOKEN: SECRET } })).tokens).toMatchObject([
    { name: "shop", allow: ["put"] },
    { token: SECRET, allow: ["admin"] },
  ]);
});

test.each([
  [{ flags: { port: "80a" } }, "--port must be a whole number from 0 to 65535."],
  [{ flags: { host: "" } }, "--host is empty."],
  [{ flags: { logLevel: "loud" } }, "--log-level must be one of trace,"],
  [{ flags: { backend: "localhost:6379" } }, "--backend must start with one of embedded: redis:"],
  [{ variables: { JOBGATE_PORT: " " } }, "JOBGATE_PORT must be a whole number"],
  [{ variables: { JOBGATE_NO_AUTH: "yes" } }, "JOBGATE_NO_AUTH must be true or false."],
  [{ variables: { JOBGATE_TOKEN: "short" } }, "JOBGATE_TOKEN must be a secret of at least 24 characters"],
  [{ variables: { JOBGATE_CONFIG: "missing.yaml" } }, "JOBGATE_CONFIG: can't read the file (ENOENT"],
])("%j is refused by the name that the user gave it", async (given, sentence) => {
  expect(await refusal(given)).toContain(sentence);
});

test("a flag makes its variable irrelevant, such as the JOBGATE_PORT that Kubernetes sets", async () => {
  const variables = { JOBGATE_PORT: "tcp://10.0.0.1:8300" };
  expect((await load({ variables, flags: { port: "8301" } })).port).toBe(8301);
});

const beanstalkVariables = {
  BEANSTALK_CONNECT_TIMEOUT: "2.5",
  BEANSTALK_DEFAULT_JOB_PRIORITY: "0",
  BEANSTALK_DEFAULT_JOB_DELAY: "3",
  BEANSTALK_DEFAULT_JOB_TTR: "60",
  BEANSTALK_READ_BUFFER_SIZE: "1024",
};

test("the BEANSTALK_ variables are defaults, of beanstalkd backends alone", async () => {
  const file = "backends: { a: 'beanstalk://a', b: { url: 'beanstalk://b', connectTimeout: 1 }, c: 'redis://c' }";
  const { backends } = await load({ file, variables: beanstalkVariables });
  expect(backends).toMatchObject([
    { options: { connectTimeoutMs: 2500, readBufferBytes: 1024 }, defaults: { priority: 0, delay: 3, ttr: 60 } },
    { options: { connectTimeoutMs: 1000 } },
    { options: { connectTimeoutMs: 10_000, readBufferBytes: undefined }, defaults: { priority: undefined } },
  ]);
});

test.each(Object.keys(beanstalkVariables))("a wrong %s is refused by name", async (name) => {
  expect(await refusal({ flags: { backend: "beanstalk://a" }, variables: { [name]: "-1" } })).toMatch(
    `${name} must be`,
  );
});
