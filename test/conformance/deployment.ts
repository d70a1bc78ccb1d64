import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort } from "../support/servers.ts";

/** Tests leave jobs reserved, and no worker will come to settle them while the gateway stops. */
export const stopAtOnce = { limits: { drain: 0 } };

/** Starts one gateway for each id, all with the same settings and each the others' peer. */
export async function startGateways(settings, ids) {
  if (ids.length === 1) return [await startGateway(settings)];
  const members = await Promise.all(ids.map(async (id) => ({ id, port: await freePort() })));
  return Promise.all(
    members.map(({ id, port }) => {
      const others = members.filter((member) => member.id !== id);
      const peers = Object.fromEntries(others.map((peer) => [peer.id, `http://127.0.0.1:${peer.port}`]));
      return startGateway({ ...settings, port, gateway: { id, peers } });
    }),
  );
}

/** For a test with servers of its own: `own(starting)` resolves with the thing, and closes it when the test ends. */
export function ownedBy({ onTestFinished }) {
  return async (starting) => {
    const started = await starting;
    onTestFinished(() => started.close());
    return started;
  };
}

/** Starts a gateway on one backend for the length of a test, and connects to it. */
export async function gatewayOn(own, backendSettings, start = startGateway) {
  const gateway = await own(start({ ...stopAtOnce, backends: { main: backendSettings } }));
  return { gateway, api: await own(connectApi(gateway.url)) };
}
