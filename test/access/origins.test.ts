import { describe, expect, test } from "vitest";
import { build, root, serve, token, verdict } from "./setup.ts";

const APP = "https://app.example.com";
const cors = { origins: [APP] };
const JOBS = "/v1/queues/q/jobs";

describe("with no token", () => {
  test("the gateway listens on loopback, and on another address only with noAuth", async () => {
    expect((await serve()).app.server.address().address).toBe("127.0.0.1");
    for (const host of ["0.0.0.0", "::", "queue.example.com", "127.0.0.1.example.com"]) {
      await expect(build({ host })).rejects.toThrow(/^host: .*JOBGATE_TOKEN.*--no-auth/);
    }
    for (const settings of [{ noAuth: true }, { tokens: [root] }]) await build({ host: "0.0.0.0", ...settings });
  });

  test("settings that would leave it open by accident stop the start", async () => {
    await expect(build({ cors: { origins: ["*"] } })).rejects.toThrow(/^cors\.origins: /);
    await expect(build({ host: "0.0.0.0", tokens: [] })).rejects.toThrow(/^host: /);
    await expect(build({ noAuth: true, tokens: [root] })).rejects.toThrow(/^noAuth contradicts/);
  });

  test("a foreign Origin is refused, and changes nothing", async () => {
    const { anyone, url, port } = await serve({ cors });
    const putting = (origin) => verdict(anyone.post(JOBS, { headers: { origin } }));
    const foreign = ["null", `${APP}:444`, `${APP}.test`, APP.replace("https", "http"), `http://127.0.0.1:${port + 1}`];
    for (const origin of foreign) expect(await putting(origin), origin).toBe("403 forbidden");
    expect(await anyone.queue("q").counts()).toMatchObject({ ready: 0 });
    for (const origin of [undefined, url, APP]) expect(await putting(origin), origin).toBe("201");
  });

  test("on loopback, Host must be a loopback name", async () => {
    const { anyone, port } = await serve();
    const listing = (host) => verdict(anyone.get("/v1/queues", { headers: { host } }));
    for (const host of ["localhost", `LOCALHOST:${port}`, `app.localhost:${port}`, "127.0.0.2", `[::1]:${port}`]) {
      expect(await listing(host), host).toBe("200");
    }
    for (const host of [`example.com:${port}`, "localhost.example.com", "127.0.0.1.example.com", "notlocalhost"]) {
      expect(await listing(host), host).toBe("403 forbidden");
    }
  });

  test("beyond loopback any Host will do, and a foreign Origin still won't", async () => {
    const app = await build({ host: "0.0.0.0", noAuth: true });
    const putting = async (origin) =>
      (await app.inject({ method: "POST", url: JOBS, headers: { host: "queue.example.com", origin } })).statusCode;
    expect([await putting("http://queue.example.com"), await putting(APP)]).toEqual([201, 403]);
  });
});

describe("CORS", () => {
  const preflight = (api, origin) =>
    api.request("OPTIONS", `${JOBS}/1?receipt=r`, {
      headers: {
        origin,
        "access-control-request-method": "DELETE",
        "access-control-request-headers": "authorization,idempotency-key,job-meta-type",
      },
    });

  test("a preflight needs no token, may be cached, and allows listed origins only", async () => {
    const { anyone } = await serve({ tokens: [root], cors });
    expect(await preflight(anyone, APP)).toMatchObject({
      status: 204,
      headers: {
        "access-control-allow-origin": APP,
        "access-control-allow-methods": expect.stringContaining("DELETE"),
        "access-control-allow-headers": "authorization,idempotency-key,job-meta-type",
        "access-control-max-age": "7200",
        vary: expect.stringContaining("Origin"),
      },
    });
    expect((await preflight(anyone, "https://example.com")).headers).not.toHaveProperty("access-control-allow-origin");
  });

  test("is off until origins are listed, and * allows all", async () => {
    const allowedBy = async (settings) =>
      (await preflight((await serve({ tokens: [root], ...settings })).anyone, APP)).headers[
        "access-control-allow-origin"
      ];
    expect([await allowedBy({}), await allowedBy({ cors: { origins: ["*"] } })]).toEqual([undefined, "*"]);
  });

  test("a page may read refusals, streams and the headers that it needs", async () => {
    const limited = token("limited", ["put"], { rateLimit: 1 });
    const { admin, anyone, as } = await serve({ tokens: [root, limited], cors });
    const headers = { origin: APP };
    const put = await admin.post(`${JOBS}?keep=60`, { headers: { ...headers, "job-meta-type": "mail" } });
    const raw = await admin.post("/v1/queues/q/reservations", {
      headers: { ...headers, accept: "application/octet-stream" },
    });
    const tooMany = await as(limited.token).post("/v1/queues/q/batches", { headers, json: { jobs: [{}, {}] } });
    const others = [
      await anyone.post(JOBS, { headers }),
      await admin.get("/v1/nothing", { headers }),
      await admin.stream(`${put.headers.location}/events`, { headers }),
    ];
    const answers = [put, raw, tooMany, ...others];
    expect(answers.map(({ status }) => status)).toEqual([201, 200, 429, 401, 404, 200]);
    for (const answer of answers) expect(answer.headers["access-control-allow-origin"]).toBe(APP);

    const exposedBy = (answer) => answer.headers["access-control-expose-headers"].toLowerCase().split(", ");
    expect(exposedBy(put)).toContain("location");
    expect(exposedBy(tooMany)).toContain("retry-after");
    expect(exposedBy(raw)).toEqual(expect.arrayContaining(Object.keys(raw.headers).filter((it) => /^job-/.test(it))));
    expect(exposedBy(raw)).toContain("job-meta-type");
  });

  test("a token in the URL, which needs no preflight, is held to the same origins", async () => {
    async function putting(origins, origin) {
      const { anyone, mint } = await serve({ tokens: [root], cors: { origins } });
      const query = { access_token: await mint({ allow: ["put"], queues: ["q"] }) };
      return verdict(anyone.post(JOBS, { query, headers: { origin } }));
    }
    expect(await putting([APP], APP)).toBe("201");
    expect(await putting([APP], "https://example.com")).toBe("403 forbidden");
    expect(await putting(["*"], "https://example.com")).toBe("201");
  });
});

test("an answer to a token in the URL is kept out of shared caches", async () => {
  const { admin, anyone, mint } = await serve({ tokens: [root] });
  const query = { access_token: await mint({ allow: ["read"], queues: ["q"], allKeys: true }) };
  const { status, headers } = await anyone.get(admin.queue("q").jobPath(await admin.queue("q").put("x")), { query });
  expect([status, headers["cache-control"]]).toEqual([200, "private, no-store"]);
});
