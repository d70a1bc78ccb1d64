import { setTimeout as sleep } from "node:timers/promises";

/**
 * A fault is `{ name, strike({ chance, processes }) }`, where `processes` are the gateways'. `strike` resolves when
 * whatever it struck is back. A fault with `hitsGateway` also interrupts the queues of other backends.
 */

/** From well below a call's deadline to beyond a reservation's length. */
export const outage = (chance) => sleep(chance.between(200, 4000));

export async function killed(server, meanwhile) {
  await server.stop("SIGKILL");
  await meanwhile();
  await server.start();
}

export async function frozen(server, meanwhile) {
  server.child.kill("SIGSTOP");
  await meanwhile().finally(() => server.child.kill("SIGCONT"));
}

export const gatewayFaults = Object.entries({ "gateway killed": killed, "gateway frozen": frozen }).map(
  ([name, harm]) => ({
    name,
    hitsGateway: true,
    strike: ({ chance, processes }) => harm(chance.pick(processes), () => outage(chance)),
  }),
);

/** `recovered` resolves once the servers would serve a client of their own. */
export const serverFaults = (servers, recovered = async () => {}) =>
  Object.entries({ "server killed": killed, "server frozen": frozen }).map(([name, harm]) => ({
    name,
    strike: ({ chance }) => harm(chance.pick(servers), () => outage(chance)).then(recovered),
  }));

/** Each gateway has a proxy of its own, so a fault may part one gateway from the server, or both. */
export function connectionFaults(proxies) {
  const some = (chance) => (chance.oneIn(2) ? proxies : [chance.pick(proxies)]);
  return [
    {
      name: "connections cut",
      async strike({ chance }) {
        for (let cuts = 1 + chance.below(5); cuts > 0; cuts--) {
          await sleep(chance.below(400));
          for (const proxy of some(chance)) proxy.cut();
        }
      },
    },
    {
      name: "answers lost",
      async strike({ chance }) {
        for (let losses = 1 + chance.below(5); losses > 0; losses--) {
          await sleep(chance.between(300, 800));
          const struck = some(chance);
          for (const proxy of struck) proxy.stall("replies");
          await sleep(chance.between(20, 200));
          for (const proxy of struck) proxy.cut();
          for (const proxy of struck) proxy.resume();
        }
      },
    },
    {
      name: "connections stalled",
      async strike({ chance }) {
        const ways = chance.pick([["requests"], ["replies"], []]);
        for (const proxy of some(chance)) proxy.stall(...ways);
        await outage(chance);
        // What was held back then arrives, even if its sender has given up on it.
        for (const proxy of proxies) proxy.resume();
      },
    },
  ];
}

export const fullDisk = (disk, recovered = async () => {}) => ({
  name: "disk full",
  async strike({ chance }) {
    await disk.fill();
    await outage(chance);
    await disk.free();
    await recovered();
  },
});
