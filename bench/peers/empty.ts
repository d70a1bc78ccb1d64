// The three routes of a cycle with no queue behind them: the most that a gateway on Fastify could reach.
import { bareApp } from "./app.ts";

const app = bareApp();
const url = "/v1/queues/empty/jobs/1?receipt=1";
let body: Buffer = Buffer.alloc(0);

app.post<{ Body: Buffer }>("/v1/queues/:queue/jobs", (request, reply) => {
  body = request.body;
  reply.code(201).send({ id: "1" });
});

app.post("/v1/queues/:queue/reservations", (request, reply) => {
  if (request.headers.accept === "application/octet-stream") reply.header("job-url", url).send(body);
  else reply.send({ jobs: [{ id: "1", body: body.toString(), url }] });
});

app.delete("/v1/queues/:queue/jobs/:id", (_request, reply) => {
  reply.code(204).send();
});

await app.listen({ host: "127.0.0.1", port: Number(process.argv[2]) });
