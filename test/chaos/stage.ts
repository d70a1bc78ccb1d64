import { connectApi } from "../support/api.ts";
import { spawnGateway } from "../support/gateway.ts";
import { freePort } from "../support/servers.ts";

/** Runs `play(own)`. `own(starting)` resolves with the thing, and closes it when the play ends, the newest first. */
export async function staged(play) {
  const owned = [];
  try {
    return await play(async (starting) => {
      const started = await starting;
      owned.unshift(started);
      return started;
    });
  } finally {
    for (const thing of owned) await thing.close();
  }
}

/** One gateway process for each of the settings, each the others' peer. */
export async function startGateways(own, settings, env = {}) {
  const members = await Promise.all(
    settings.map(async (_, index) => ({ id: `g${index}`, port: await freePort(), sqs: { port: await freePort() } })),
  );
  const peers = Object.fromEntries(members.map(({ id, port }) => [id, `http://127.0.0.1:${port}`]));
  const processes = await Promise.all(
    members.map(({ id, ...ports }, index) =>
      own(spawnGateway({ ...settings[index], ...ports, gateway: { id, peers } }, env)),
    ),
  );
  const { gateways } = await own(connectApi(processes.map(({ url }) => url)));
  const sqsPorts = (await own(connectApi(members.map(({ sqs }) => `http://127.0.0.1:${sqs.port}`)))).gateways;
  const [{ features }] = (await gateways[0].get("/v1/backends")).json.backends;
  return { processes, gateways, sqsPorts, features };
}
