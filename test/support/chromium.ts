import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** Launches the system's Chromium, headless and without its own traffic. `JOBGATE_TEST_CHROMIUM` names another. */
export function launchChromium(options = {}) {
  return chromium.launch({
    ...options,
    executablePath:
      process.env.JOBGATE_TEST_CHROMIUM ??
      execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}
