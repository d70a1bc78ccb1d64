import { afterAll, beforeAll, expect, test } from "vitest";
import { startRelay } from "../client/setup.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort } from "../support/servers.ts";
import { commandLine } from "./jobgate.ts";

const token = "an-admin-token-of-enough-length";
let gateway;

beforeAll(async () => {
  gateway = await startGateway({ tokens: [{ name: "admin", token, allow: ["admin"], queues: ["*"] }] });
});
afterAll(() => gateway.close());

function expectOneLine({ status, stdout, stderr }, expectedStatus, advice) {
  expect({ status, stdout, lines: stderr.split("\n") }).toEqual({
    status: expectedStatus,
    stdout: "",
    lines: [expect.stringContaining(advice), ""],
  });
}

const serving = (answer) => async () => (await startRelay(gateway, [answer])).url;
const own = () => gateway.url;

test.each([
  ["a gateway that is down", async () => `http://127.0.0.1:${await freePort()}`, token, 3, "jobgate serve"],
  ["a missing token", own, "", 4, "needs a token. Set JOBGATE_TOKEN"],
  ["a wrong token", own, "a-wrong-token-of-enough-length", 4, "does not accept JOBGATE_TOKEN"],
  ["a token with its file's newline", own, `${token}\n`, 1, "line break"],
  ["a URL without a scheme", () => `127.0.0.1:${gateway.port}`, token, 2, "a URL like http://"],
  ["https for a plain gateway", () => `https://127.0.0.1:${gateway.port}`, token, 3, "--url or JOBGATE_URL"],
  ["a URL with a path too many", () => `${gateway.url}/v1`, token, 3, "--url or JOBGATE_URL"],
  ["a web site's URL", serving((response) => response.end("<html>")), token, 3, "No gateway at"],
])("%s gives one line that says what to do", async (_, urlOf, JOBGATE_TOKEN, status, advice) => {
  for (const command of ["put q x --retry-for 0", "work q --retry-for 0 -- cat"]) {
    expectOneLine(await commandLine(await urlOf(), { JOBGATE_TOKEN })(command), status, advice);
  }
});

test.each([
  ["put q x --delay 5m", 2, "Give a number"],
  ["put q x --ttr 0", 1, "jobgate: ttr must be"],
  ["put q --file no-such-file", 2, "no-such-file"],
  ["put q x --lines", 2, "take no body"],
  ["work q cat", 2, "then --, then the command"],
  ["work q* -- cat", 1, "jobgate: queue must be"],
])("jobgate %s names its mistake", async (command, status, advice) => {
  expectOneLine(await commandLine(gateway.url, { JOBGATE_TOKEN: token })(command), status, advice);
});

test("a lost answer leaves a purge in doubt, but not a read", async () => {
  const { url } = await startRelay(gateway, ["lose the answer", "lose the answer"]);
  const jobgate = commandLine(url, { JOBGATE_TOKEN: token });
  expectOneLine(await jobgate("purge q --all"), 6, "may have taken effect");
  expectOneLine(await jobgate("stats --retry-for 0"), 3, "No answer from");
});
