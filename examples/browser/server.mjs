import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";

const { JOBGATE_URL = "http://127.0.0.1:8300", PORT: port = "8400", SITE_TOKEN } = process.env;
const gateway = JOBGATE_URL.replace(/\/$/, "");

const files = new Map([
  ["GET /", { name: "index.html", type: "text/html; charset=utf-8" }],
  ["GET /page.js", { name: "page.js", type: "text/javascript" }],
]);

/** Stands in for your site's sign-in. The key must be one that the visitor can't choose to be somebody else's. */
function visitorOf(request, response) {
  const visitor = /\bvisitor=([\da-f-]{36})/.exec(request.headers.cookie ?? "")?.[1] ?? randomUUID();
  response.setHeader("set-cookie", `visitor=${visitor}; HttpOnly; SameSite=Strict`);
  return visitor;
}

async function mint(key) {
  const response = await fetch(`${gateway}/v1/tokens`, {
    method: "POST",
    headers: { authorization: `Bearer ${SITE_TOKEN}` },
    body: JSON.stringify({ allow: ["put", "read"], queues: ["shouts", "visits"], key }),
  });
  const { token, detail } = await response.json();
  if (!response.ok) throw new Error(detail);
  return token;
}

async function answer(request, response) {
  const route = `${request.method} ${request.url.split("?")[0]}`;
  const file = files.get(route);
  if (file) {
    response.setHeader("content-type", file.type).end(await readFile(new URL(file.name, import.meta.url)));
  } else if (route === "POST /token") {
    const token = await mint(visitorOf(request, response));
    response.setHeader("content-type", "application/json").end(JSON.stringify({ gateway, token }));
  } else {
    response.writeHead(404).end();
  }
}

createServer((request, response) =>
  answer(request, response).catch((error) => {
    console.error(error);
    response.writeHead(502).end(JSON.stringify({ detail: "The site got no token. Its log says why." }));
  }),
).listen(Number(port), "127.0.0.1", () => console.log(`Open http://localhost:${port}`));
