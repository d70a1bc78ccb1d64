import { expect } from "vitest";
import { ADMIN, test } from "./setup.ts";

test("the page and its assets need no token, and only the assets are cached", async ({ serve }) => {
  const { url } = await serve({ tokens: [{ name: "admin", token: ADMIN, allow: ["admin"], queues: ["*"] }] });
  const page = await fetch(url);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(page.headers.get("cache-control")).toBe("public, max-age=0");
  const assets = [...(await page.text()).matchAll(/"\.(\/assets\/[^"]+)"/g)];
  expect(assets).toHaveLength(3);
  for (const [, path] of assets) {
    const asset = await fetch(url + path);
    await asset.arrayBuffer();
    expect([asset.status, asset.headers.get("cache-control")]).toEqual([200, "public, max-age=31536000, immutable"]);
  }
});

test("other paths get the API's own errors, and OpenAPI leaves the page out", async ({ serve }) => {
  const { api } = await serve();
  for (const path of ["/v1/nothing", "/queues", "/assets/nothing.js"]) {
    expect((await api.get(path)).json, path).toMatchObject({ status: 404, code: "not_found" });
  }
  for (const path of ["/assets/", "/assets/../index.html", "/assets/%2e%2e/licenses.md", "/assets/%00"]) {
    expect((await api.get(path)).json.status, path).toBeOneOf([400, 404]);
  }
  const paths = Object.keys((await api.get("/openapi.json")).json.paths);
  expect(paths.filter((path) => path === "/" || path.startsWith("/assets"))).toEqual([]);
});
