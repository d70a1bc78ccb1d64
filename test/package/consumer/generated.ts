import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

const api = createClient<paths>({ baseUrl: process.argv[2] });
const path = { queue: "generated" };

const put = await api.POST("/v1/queues/{queue}/jobs", {
  params: { path, query: { priority: 5 } },
  body: "hello",
  bodySerializer: (body) => body,
});
const { data } = await api.POST("/v1/queues/{queue}/reservations", { params: { path, query: { wait: 20 } } });
if (typeof data !== "object") throw new Error("Only a raw reserve answers with a bare body.");
const { id, receipt, body, priority } = data.jobs[0]!;
const acknowledge = () =>
  api.DELETE("/v1/queues/{queue}/jobs/{id}", { params: { path: { ...path, id }, query: { receipt } } });
const [first, second] = [await acknowledge(), await acknowledge()];

console.log(JSON.stringify([put.data?.id === id, body, priority, first.response.status, second.error?.code]));
