import { expect, onTestFinished, test, vi } from "vitest";
import { Transfer } from "../../src/gateway/moves/transfer.ts";
import { embedded } from "../conformance/backends.ts";
import { connectApi } from "../support/api.ts";
import { during } from "../support/during.ts";
import { startGateway } from "../support/gateway.ts";

test("of many jobs that run out of attempts together, only a few are in memory at once", async () => {
  const { moveExactly } = Transfer.prototype;
  let [inMemory, most] = [0, 0];
  const counting = vi.spyOn(Transfer.prototype, "moveExactly").mockImplementation(function (...args) {
    most = Math.max(most, ++inMemory);
    return moveExactly.apply(this, args).finally(() => inMemory--);
  });
  onTestFinished(() => counting.mockRestore());
  const backends = { main: (await during(embedded.start())).url };
  const gateway = await during(
    startGateway({ backends, queues: [{ match: "mail", maxAttempts: 1, deadLetter: "dead" }] }),
  );
  const api = await during(connectApi(gateway.url));

  await api.queue("mail").putBatch(Array(300).fill("x"));
  await api.queue("mail").reserve({ max: 300, ttr: 0.1 });
  await expect.poll(api.queue("dead").counts).toMatchObject({ ready: 300 });
  expect(most).toBeGreaterThan(1);
  expect(most).toBeLessThanOrEqual(32);
});
