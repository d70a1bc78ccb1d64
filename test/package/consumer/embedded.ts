import { createGateway } from "jobgate";
import { cycle } from "./cycle.js";

const gateway = await createGateway({ port: 0, data: "embedded-data", logLevel: "silent" });
console.log(JSON.stringify(await cycle(await gateway.listen())));
await gateway.close();
