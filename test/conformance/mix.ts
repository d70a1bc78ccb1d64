import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { embedded, stoppableBackends } from "./backends.ts";
import { ownedBy, stopAtOnce } from "./deployment.ts";

const backends = [embedded, ...stoppableBackends];
export const kinds = backends.map(({ kind }) => kind);

/** One gateway on all four backends, each named for its kind and given the queues that start with that name. */
export async function startMix(context) {
  const own = ownedBy(context);
  const servers = Object.fromEntries(await Promise.all(backends.map(async (b) => [b.kind, await own(b.start())])));
  const gateway = await own(
    startGateway({
      ...stopAtOnce,
      backends: Object.fromEntries(kinds.map((kind) => [kind, servers[kind].url])),
      queues: kinds.slice(1).map((kind) => ({ match: `${kind}*`, backend: kind })),
    }),
  );
  const api = await own(connectApi(gateway.url));
  const byKind = Object.fromEntries(kinds.map((kind) => [kind, api.queue(kind)]));
  return { own, servers, api, queues: kinds.map((kind) => api.queue(`${kind}-1`)), ...byKind };
}
