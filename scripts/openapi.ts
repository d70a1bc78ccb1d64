// Writes openapi/openapi.json from the route schemas.
import { writeFile } from "node:fs/promises";
import { startGateway } from "../test/support/gateway.ts";

const gateway = await startGateway();
const document = await (await fetch(`${gateway.url}/openapi.json`)).json();
await writeFile("openapi/openapi.json", `${JSON.stringify(document, null, 2)}\n`);
await gateway.close();
