import swagger from "@fastify/swagger";
import swaggerUi from "@fastify/swagger-ui";
import type { FastifyInstance } from "fastify";
import { version } from "../process/version.ts";
import { openToAll } from "./route.ts";

const description = `Put jobs, reserve them by long-polling, and acknowledge them by id.

Durations are seconds, fractions allowed. Ids, receipts and cursors are opaque. Errors are \`application/problem+json\`
with a \`code\` for programs and a \`detail\` that says what to do. An unknown or empty parameter is an error.`;

/** The plugin's own policy would upgrade every request to HTTPS, and so blank the page on a plain-HTTP gateway. */
const CSP = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'";

const tags = {
  Producing: "Putting jobs.",
  Working: "Reserving jobs and settling them.",
  Following: "A job's progress and result.",
  Editing: "Changing and cancelling jobs, by id or by a name of your own.",
  Looking: "Queues, jobs and backends. Nothing here changes anything.",
  Operating: "Kicking, pausing and purging.",
  Policies: "A queue's limits, retries and defaults.",
  Flows: "Jobs that wait for others, and moves between queues and backends.",
  Access: "Tokens.",
  Health: "For load balancers and monitoring.",
};

/** Collects the routes that are added after it into an OpenAPI document, and serves that with Swagger UI. */
export async function describeApi(app: FastifyInstance): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "jobgate", version, description, license: { name: "MIT", identifier: "MIT" } },
      servers: [{ url: "/" }],
      tags: Object.entries(tags).map(([name, description]) => ({ name, description })),
      components: {
        securitySchemes: {
          bearer: { type: "http", scheme: "bearer", description: "Needed where the gateway has tokens." },
          accessToken: { type: "apiKey", in: "query", name: "access_token", description: "Minted tokens only." },
        },
      },
      security: [{ bearer: [] }, { accessToken: [] }, {}],
    },
    transformObject: (document) => withNamedSchemas((document as { openapiObject: object }).openapiObject),
    transform: ({ schema, url, route }) => ({
      url,
      schema: { ...schema, hide: !schema?.operationId, ...(route.config?.needs === "nothing" && { security: [] }) },
    }),
  });
  await app.register(async (docs) => {
    openToAll(docs);
    docs.get("/openapi.json", () => app.swagger());
    await docs.register(swaggerUi, { routePrefix: "/docs", staticCSP: CSP, theme: { title: "jobgate API" } });
  });
}

/** Moves each schema that has a title into the components, so that generated clients get named types. */
function withNamedSchemas(document: { components?: object; paths?: object }): object {
  const schemas: Record<string, unknown> = {};
  const paths = JSON.parse(JSON.stringify(document.paths), (_, part) => {
    if (part?.type !== "object" || typeof part.title !== "string") return part;
    schemas[part.title] = part;
    return { $ref: `#/components/schemas/${part.title}` };
  });
  return { ...document, paths, components: { ...document.components, schemas } };
}
