import { execFile, spawn } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { closing } from "../client/setup.ts";
import { startGateway } from "../support/gateway.ts";
import { blocksOf } from "./markdown.ts";

const token = "an-example-token-of-enough-length";
const tokens = [{ name: "example", token, allow: ["put", "work", "read"], queues: ["squares"] }];

test.each(["shell", "python", "typescript"])("the %s example prints what its README shows", async (language) => {
  const readme = `examples/${language}/README.md`;
  const [worker, producer] = (await blocksOf(readme, "sh")).join("").split("\n");
  const { url } = closing(await startGateway({ tokens }));
  const env = { ...process.env, JOBGATE_URL: url, JOBGATE_TOKEN: token, no_proxy: "*", PYTHONDONTWRITEBYTECODE: "1" };

  // In a process group, which takes its curl or its loader with it.
  const { pid } = spawn("sh", ["-c", worker], { env, detached: true, stdio: "ignore" });
  onTestFinished(() => void process.kill(-pid, "SIGTERM"));
  const { stdout } = await promisify(execFile)("sh", ["-c", producer], { env });
  expect([stdout]).toEqual(await blocksOf(readme, "text"));
});
