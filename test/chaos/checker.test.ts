import { describe, expect, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/servers.ts";
import { Chance } from "./chance.ts";
import { check } from "./checker.ts";
import { Load } from "./load.ts";
import { staged } from "./stage.ts";

const kindsIn = (history, lasting = true) => [...new Set(check(history, { lasting }).map(({ kind }) => kind))];

describe("a fault planted in a real gateway's answers", () => {
  const isPut = (method, path) => method === "POST" && path.endsWith("/jobs");
  const isAck = (method) => method === "DELETE";

  /** Runs the load through a gateway that answers the first request that `matches` with `lie`. */
  const kindsAfter = (matches, lie) =>
    staged(async (own) => {
      const api = await own(connectApi((await own(startGateway())).url));
      let lying = false;
      let lied = false;
      async function request(method, path, options) {
        if (lying || !matches(method, path)) return api.request(method, path, options);
        lying = true;
        return lie((changes) => api.request(method, path, { ...options, ...changes }), {
          api,
          path,
          ...options,
        }).finally(() => (lied = true));
      }
      const settings = { queues: ["q"], rate: 40, ttr: 600, features: [], chance: new Chance(1) };
      const load = await own(new Load({ gateways: [{ ...api, request }], ...settings }));
      await until(() => lied, "the planted fault");
      return kindsIn(await load.finish());
    });

  test.concurrent("none: nothing is reported", async () => {
    expect(await kindsAfter(isAck, (send) => send())).toEqual([]);
  });

  test.concurrent("a put that is confirmed and not stored is lost", async () => {
    expect(await kindsAfter(isPut, async () => ({ status: 201, json: { id: "1" } }))).toEqual(["lost"]);
  });

  test.concurrent("an acknowledgement that is confirmed and leaves the job is repeated", async () => {
    const release = ({ api, path, query }) => api.post(`${path}/release`, { query });
    expect(await kindsAfter(isAck, (_, request) => release(request))).toEqual(["repeated"]);
  });

  test.concurrent("a job that goes to a second worker while the first holds it is overlapping", async () => {
    async function lie(send, { api, path, query }) {
      await api.post(`${path}/release`, { query });
      await until(async () => (await api.get(path)).status === 404, "the second worker");
      return send();
    }
    expect(await kindsAfter(isAck, lie)).toEqual(["overlapping"]);
  });

  test.concurrent("a body that gains a byte is changed", async () => {
    const lie = (send, { body }) => send({ body: Buffer.concat([body, Buffer.from("\n")]) });
    expect(await kindsAfter(isPut, lie)).toEqual(["changed"]);
  });

  test.concurrent("a put that is refused and stored all the same is invented", async () => {
    expect(await kindsAfter(isPut, (send) => send().then(() => ({ status: 429, json: {} })))).toEqual(["invented"]);
  });
});

describe("the story of one job", () => {
  const job = { number: 1, crc: 7 };
  const put = (status = 201) => ({ kind: "put", status, jobs: [{ ...job, id: status === 201 ? "1" : undefined }] });
  const reserve = (delivery, sentAt, answeredAt = sentAt + 10, receipt = delivery) => {
    return { kind: "reserve", sentAt, answeredAt, ttrMs: 1000, jobs: [{ ...job, delivery, receipt }] };
  };
  const settle = (action, delivery, sentAt, status = 204) => {
    return { kind: "settle", action, sentAt, jobs: [{ ...job, delivery, status }] };
  };
  const ack = (...details) => settle("delete", ...details);

  test.for([
    ["an uncertain put may vanish", [put(504)], []],
    ["an uncertain put may be delivered", [put(0), reserve("a", 0), ack("a", 20)], []],
    ["an uncertain acknowledgement may end it", [put(), reserve("a", 0), ack("a", 20, 504), ack("a", 40, 404)], []],
    ["or not", [put(), reserve("a", 0), ack("a", 20, 504), reserve("b", 1000), ack("b", 1020)], []],
    [
      "a late answer may be the earlier delivery",
      [put(), reserve("a", 0, 5000), reserve("b", 1000), ack("b", 1020)],
      [],
    ],
    [
      "a release ends a reservation",
      [put(), reserve("a", 0), settle("release", "a", 20), reserve("b", 30), ack("b", 50)],
      [],
    ],
    ["a dropped job must come again", [put(), reserve("a", 0)], ["lost"]],
    ["a refused acknowledgement doesn't end it", [put(), reserve("a", 0), ack("a", 20, 503)], ["lost"]],
    ["nor does an earlier worker's", [put(), reserve("a", 0), ack("a", 20, 504), reserve("b", 1000)], ["lost"]],
    [
      "it can't be acknowledged twice",
      [put(), reserve("a", 0), reserve("b", 0), ack("a", 20), ack("b", 20)],
      ["overlapping"],
    ],
    ["an old receipt can't delete it", [put(), reserve("a", 0), reserve("b", 1000), ack("a", 1020)], ["overlapping"]],
    [
      "or touch it",
      [put(), reserve("a", 0), reserve("b", 1000), settle("touch", "a", 1020), ack("b", 1040)],
      ["overlapping"],
    ],
    [
      "a receipt can't be given twice",
      [put(), reserve("a", 0), reserve("b", 1000, 1010, "a"), ack("b", 1020)],
      ["overlapping"],
    ],
  ])("%s", ([, history, kinds]) => {
    expect(kindsIn(history)).toEqual(kinds);
  });

  test("a reservation may end early only where it belongs to a connection", () => {
    const history = [put(), reserve("a", 0), reserve("b", 100), ack("b", 120)];
    expect([kindsIn(history, true), kindsIn(history, false)]).toEqual([["overlapping"], []]);
  });
});
