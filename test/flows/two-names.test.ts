import { expect, test } from "vitest";
import { redis } from "../conformance/backends.ts";
import { eventually, numbered } from "../conformance/checks.ts";
import { setPolicy } from "../conformance/subjects/stored-policies.ts";
import { owned } from "../serve/serve.ts";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";

// Under another address, the gateway can't tell that the two are one server.
test.for(["127.0.0.1", "localhost"])(
  "follow-ups that waited arrive once on a Redis that is also configured at %s",
  async (host) => {
    const { url } = await owned(redis.start());
    const gateway = await owned(
      startGateway({ backends: { main: url, patient: { url: url.replace("127.0.0.1", host), timeout: 30 } } }),
    );
    const api = await owned(connectApi(gateway.url));
    const [source, target] = [api.queue("source"), api.queue("target")];
    await setPolicy(api, target, { maxLength: 1 });
    await target.put("in the way");
    await source.putBatch(numbered(300));
    const jobs = (await source.reserve({ max: 300 })).map(({ queue, id, receipt, body }) => {
      return { queue, id, receipt, put: [{ queue: "target", body }] };
    });
    await api.post("/v1/acks", { json: { jobs } });
    await setPolicy(api, target, {});
    await eventually(async () => expect((await api.get(source.path)).json.outbox).toBeUndefined());
    expect((await api.get(target.path)).json.ready).toBe(301);
  },
);
