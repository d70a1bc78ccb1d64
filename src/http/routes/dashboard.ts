import { join } from "node:path";
import { fileURLToPath } from "node:url";
import fastifyStatic from "@fastify/static";
import type { FastifyInstance } from "fastify";
import { answerError } from "../problems.ts";
import { openToAll } from "../route.ts";

/** By way of the package's root, so that it is found from src/ as well as from dist/. */
const BUILT = fileURLToPath(new URL("../../../dist/dashboard", import.meta.url));

const HEADERS = {
  // The page holds a token and shows strangers' text. Trusted Types turns any write of a string as markup into an error.
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; "),
  "x-content-type-options": "nosniff",
};

/** The page keeps its own addresses in the fragment, so it needs no catch-all route. */
export async function dashboardRoutes(app: FastifyInstance): Promise<void> {
  await app.register(async (dashboard) => {
    openToAll(dashboard);
    dashboard.setErrorHandler(answerError);
    dashboard.addHook("onRequest", async (_, reply) => void reply.headers(HEADERS));
    // An asset's name holds a hash of its content.
    await dashboard.register(fastifyStatic, {
      root: join(BUILT, "assets"),
      prefix: "/assets/",
      index: false,
      maxAge: "1y",
      immutable: true,
    });
    // npm gives every file of a package one fixed date, so two versions of the page could have the same validators.
    const uncached = { maxAge: 0, immutable: false, etag: false, lastModified: false };
    dashboard.get("/", (_, reply) => reply.sendFile("index.html", BUILT, uncached));
  });
}
