import { expect, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { during } from "../support/during.ts";
import { spawnGateway } from "../support/gateway.ts";
import { dial, head, root, secretOf, serve, token, verdict } from "./setup.ts";

const shop = token("shop", ["put", "work", "read"], { queues: ["orders.*", "mail"] });
const tokens = [root, shop];

test("a 401 says how to authenticate, and the scheme's case doesn't matter", async () => {
  const { anyone } = await serve({ tokens });
  const sending = (authorization) => anyone.get("/v1/access", { headers: { authorization } });
  const refused = await sending(`Basic ${btoa(`root:${root.token}`)}`);
  expect(refused.headers["www-authenticate"]).toMatch(/^Bearer /);
  expect(refused.json).toMatchObject({ status: 401, detail: expect.stringContaining("Authorization: Bearer") });
  expect(await verdict(sending("Bearer"))).toBe("401 unauthorized");
  expect(await verdict(sending(`bearer  ${root.token}`))).toBe("200");
});

test("on a connection that a proxy shares, each request is judged by its own token", async () => {
  const { port, mint } = await serve({ tokens });
  const asking = (...headers) => head("GET /v1/queues/hidden", ...headers);
  const as = (secret) => asking(`Authorization: Bearer ${secret}`);
  for (const good of [root.token, await mint({ allow: ["read"], queues: ["hidden"], allKeys: true })]) {
    const changedAt = (at) => `${good.slice(0, at)}${good.at(at) === "x" ? "y" : "x"}${good.slice(at + 1)}`;
    const nearly = [changedAt(0), changedAt(good.length - 2), good.slice(0, -1), `${good}x`];
    const requests = [as(good), ...nearly.map(as), asking(), as(good), as(shop.token), as(good)];
    const heard = await (await dial(port, requests.join("") + asking("Connection: close"))).closed;
    const statuses = [...heard.matchAll(/HTTP\/1.1 (\d+)/g)].map((match) => Number(match[1]));
    expect(statuses).toEqual([200, 401, 401, 401, 401, 401, 200, 403, 200, 401]);
  }
});

test("JOBGATE_TOKEN alone sets one admin token", async () => {
  const { url } = await during(spawnGateway({}, { JOBGATE_TOKEN: root.token }));
  const api = await during(connectApi(url));
  expect(await verdict(api.get("/v1/access"))).toBe("401 unauthorized");
  expect((await api.get("/v1/access", { headers: { authorization: `Bearer ${root.token}` } })).json).toEqual({
    allow: ["put", "work", "read", "edit", "admin"],
    queues: ["*"],
  });
});

test("a token of 23 characters stops the start, and the error doesn't repeat it", async () => {
  const failure = await serve({ tokens: [{ ...root, token: "s".repeat(23) }] }).catch((error) => error.message);
  expect(failure).toMatch(/^tokens\[0\]\.token must be .*24 characters/);
  expect(failure).not.toContain("sss");
  await serve({ tokens: [{ ...root, token: "s".repeat(24) }] });
});

test("lists, their cursors and metrics show only a token's own queues", async () => {
  const { admin, as } = await serve({ tokens });
  const names = ["a-hidden", "mail", "mail-hidden", "orders.1", "orders.2", "z-hidden"];
  for (const name of names) await admin.queue(name).put("x");
  const caller = as(shop.token);

  const pages = [];
  do pages.push((await caller.get("/v1/queues", { query: { limit: 1, cursor: pages.at(-1)?.next } })).json);
  while (pages.at(-1).next);
  expect(pages.map(({ queues }) => queues.map(({ name }) => name))).toEqual([["mail"], ["orders.1"], ["orders.2"]]);

  const labelsFor = async (api, query) => {
    const { text } = await api.get("/metrics", { query });
    return [...new Set([...text.matchAll(/queue="(.*?)"/g)].map((match) => match[1]))].sort();
  };
  expect(await labelsFor(admin)).toEqual(names);
  expect(await labelsFor(caller)).toEqual(["mail", "orders.1", "orders.2"]);
  expect(await labelsFor(caller, { depth: false })).toEqual(["mail", "orders.1", "orders.2"]);
  expect(await labelsFor(caller, { queue: "a-hidden" })).toEqual([]);
});

test("a backend's own statistics are only for a token that reaches every queue", async () => {
  const { admin, as } = await serve({ tokens });
  const statsFor = async (api) => (await api.get("/v1/backends")).json.backends[0].stats;
  expect(await statsFor(admin)).not.toEqual({});
  expect(await statsFor(as(shop.token))).toEqual({});
});

test("each queue of a reserve and each item of acks is checked", async () => {
  const { admin, as } = await serve({ tokens });
  const caller = as(shop.token);
  for (const name of ["mail", "hidden"]) await admin.queue(name).put("x");
  expect(await verdict(caller.post("/v1/reservations?queue=mail&queue=hidden"))).toBe("403 forbidden");

  const { jobs } = (await admin.post("/v1/reservations?queue=mail&queue=hidden&max=2")).json;
  const acks = { jobs: jobs.map(({ queue, id, receipt }) => ({ queue, id, receipt })) };
  const { results } = (await caller.post("/v1/acks", { json: acks })).json;
  expect(results).toMatchObject([{ status: 204 }, { status: 403, code: "forbidden" }]);
  expect(await admin.queue("hidden").counts()).toMatchObject({ reserved: 1 });
});

test("a pattern is held against the queue's name, however the path spells it", async () => {
  const { as } = await serve({ tokens });
  const counting = (name) => verdict(as(shop.token).get(`/v1/queues/${name}`));
  expect(await counting("%6Dail")).toBe("200");
  expect(await counting("orders.a%2Fb")).toBe("200");
  expect(await counting("ordersXa")).toBe("403 forbidden");
  expect(await counting("mail%2F..%2Fhidden")).toBe("403 forbidden");
});

test("a minted token is a JWT that lasts 15 minutes, or up to a day if asked", async () => {
  const { admin } = await serve({ tokens });
  const minting = (expiresIn) => admin.post("/v1/tokens", { json: { allow: ["put"], queues: ["mail"], expiresIn } });
  for (const [asked, seconds] of [
    [undefined, 900],
    [86_400, 86_400],
  ]) {
    const before = Date.now();
    const { json, headers } = await minting(asked);
    const expiresAt = Date.parse(json.expiresAt);
    expect(expiresAt).toBeGreaterThanOrEqual(before + seconds * 1000);
    expect(expiresAt).toBeLessThanOrEqual(Date.now() + (seconds + 1) * 1000);
    expect(JSON.parse(Buffer.from(json.token.split(".")[1], "base64url")).exp * 1000).toBe(expiresAt);
    expect(headers["cache-control"]).toBe("no-store");
  }
  for (const asked of [0, 86_401, "60"]) expect(await verdict(minting(asked))).toBe("400 invalid_request");
});

test("a token that has been in use stops at its expiry, and so does its stream", async () => {
  const { admin, as, mint } = await serve({ tokens });
  const queue = admin.queue("mail");
  const events = `${queue.jobPath(await queue.put("x", { keep: 60, key: "ann" }))}/events`;
  const page = as(await mint({ allow: ["read"], queues: ["mail"], key: "ann", expiresIn: 2 }));
  expect(await (await page.stream(events)).ended).toMatchObject([{ event: "state" }]);
  await expect.poll(async () => (await page.get("/v1/access")).json.detail).toContain("expired");
});

test("a minted token is never wider than its maker, nor wider than was meant", async () => {
  const { as } = await serve({ tokens });
  const cases = [
    ["201", { allow: ["put"], queues: ["orders.*", "orders.eu.*", "orders.1", "mail"] }],
    ["403 forbidden", { allow: ["put"], queues: ["*"] }],
    ["403 forbidden", { allow: ["put"], queues: ["orders*"] }],
    ["403 forbidden", { allow: ["put"], queues: ["mail", "mail*"] }],
    ["403 forbidden", { allow: ["admin"], queues: ["mail"], allKeys: true }],
    ["403 forbidden", { allow: ["put", "read"], queues: ["mail"] }],
    ["403 forbidden", { allow: ["work"], queues: ["mail"], allKeys: false }],
    ["201", { allow: ["put", "read", "work"], queues: ["mail"], allKeys: true }],
    ["201", { allow: ["put", "read"], queues: ["mail"], key: "ann" }],
    ["403 forbidden", { allow: ["work"], queues: ["mail"], key: "ann" }],
    ["400 invalid_request", { allow: ["put"], queues: ["mail"], key: "ann", allKeys: true }],
    ["400 invalid_request", { allow: ["put"], queues: ["mail"], key: "" }],
    ["400 invalid_request", { allow: ["put"], queues: ["mail"], key: null }],
    ["400 invalid_request", { allow: ["put"], queues: ["mail"], keys: "ann" }],
    ["400 invalid_request", { allow: [], queues: ["mail"] }],
    ["400 invalid_request", { allow: ["put"] }],
    ["400 invalid_request", null],
  ];
  const maker = as(shop.token);
  for (const [expected, json] of cases) {
    expect(await verdict(maker.post("/v1/tokens", { json })), JSON.stringify(json)).toBe(expected);
  }
});

test("a minted token can't mint, and a gateway without tokens has nothing to mint from", async () => {
  const { as, mint } = await serve({ tokens });
  const json = { allow: ["put"], queues: ["mail"] };
  const minted = as(await mint({ allow: ["admin"], queues: ["*"], allKeys: true }));
  expect(await verdict(minted.post("/v1/tokens", { json }))).toBe("403 forbidden");
  expect(await verdict((await serve()).anyone.post("/v1/tokens", { json }))).toBe("403 forbidden");
});

test("a minted token works on every gateway that has its maker, and shrinks and dies with it", async () => {
  const first = await serve({ tokens });
  const minted = await first.mint({ allow: ["put"], queues: ["mail"], key: "ann" }, first.as(shop.token));
  const puttingWith = async (...makers) =>
    verdict((await serve({ tokens: [root, ...makers] })).as(minted).post("/v1/queues/mail/jobs"));
  expect(await puttingWith(shop)).toBe("201");
  expect(await puttingWith({ ...shop, allow: ["read"] })).toBe("403 forbidden");
  expect(await puttingWith({ ...shop, queues: ["orders.*"] })).toBe("403 forbidden");
  expect(await puttingWith({ ...shop, token: secretOf("rotated") })).toBe("401 unauthorized");
  expect(await puttingWith()).toBe("401 unauthorized");
});

test("a minted token that has been edited or cut short is refused", async () => {
  const { as, mint } = await serve({ tokens });
  const [header, claims, signature] = (await mint({ allow: ["put"], queues: ["mail"] })).split(".");
  const spell = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const wider = spell({ ...JSON.parse(Buffer.from(claims, "base64url")), queues: ["*"] });
  const using = (...parts) => verdict(as(parts.join(".")).get("/v1/access"));
  expect(await using(header, claims, signature)).toBe("200");
  for (const parts of [
    [header, wider, signature],
    [header, claims, ""],
    [header, claims],
    [spell({ alg: "none" }), claims, ""],
    [header, spell(null), signature],
  ]) {
    expect(await using(...parts)).toBe("401 unauthorized");
  }
});

test("access_token is taken once, and not beside a bearer token", async () => {
  const { admin, anyone, mint } = await serve({ tokens });
  const minted = await mint({ allow: ["put"], queues: ["mail"] });
  const putting = (api, access_token, headers) =>
    verdict(api.post("/v1/queues/mail/jobs", { query: { access_token }, headers }));
  expect(await putting(anyone, minted)).toBe("201");
  expect(await putting(anyone, minted, { authorization: `Basic ${btoa("for:a-proxy")}` })).toBe("201");
  expect(await putting(anyone, "")).toBe("401 unauthorized");
  expect(await putting(anyone, [minted, minted])).toBe("401 unauthorized");
  expect(await putting(admin, minted)).toBe("400 invalid_request");
});
