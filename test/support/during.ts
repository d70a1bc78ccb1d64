import { onTestFinished } from "vitest";

/** Closes what has been started when the test ends. */
export async function during(starting) {
  const started = await starting;
  onTestFinished(() => started.close());
  return started;
}
