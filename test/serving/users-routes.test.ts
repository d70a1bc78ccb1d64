import { expect, test } from "vitest";
import { build, root } from "../access/setup.ts";

const headers = { authorization: `Bearer ${root.token}` };

async function appWithRoutes() {
  const app = await build({ tokens: [root], logLevel: "silent" });
  const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
  const shown = object({ name: { type: "string" }, type: { type: "string" } });
  const schema = { body: object({ name: { type: "string" } }), response: { 200: shown } };
  app.post("/v1/users", { schema, config: { needs: "put" } }, ({ body, headers }) => ({
    name: body.name,
    type: headers["content-type"],
    passwordHash: "secret",
  }));
  app.get("/v1/fails", { config: { needs: "nothing" } }, ({ query }) => {
    throw Object.assign(new Error("for the log"), { statusCode: Number(query.status) });
  });
  return app;
}

test("a user's route keeps its parsing, its validation, its filtering and its content type", async () => {
  const app = await appWithRoutes();
  const post = (payload) => app.inject({ method: "POST", url: "/v1/users?any=thing", headers, payload });
  expect((await post({ name: "Ada" })).json()).toEqual({ name: "Ada", type: "application/json" });
  expect((await post({})).json()).toMatchObject({ statusCode: 400, message: expect.stringContaining("name") });
});

test("a user's route needs its token, keeps its refusals, and hides its failures", async () => {
  const app = await appWithRoutes();
  expect((await app.inject({ method: "POST", url: "/v1/users", payload: {} })).json().code).toBe("unauthorized");
  expect((await app.inject("/v1/fails?status=409")).statusCode).toBe(409);
  const failure = await app.inject("/v1/fails?status=500");
  expect(failure.json().code).toBe("internal_error");
  expect(failure.body).not.toContain("for the log");
});
