// Puts and acknowledges until it is killed, or for a minute, and prints each answer once it has it.
import { ask, newJob, openDriver, rules } from "../../support/driver.ts";

const { backend } = await openDriver(`embedded:${process.argv[2]}`, { timeoutMs: 50_000 });
const [kept, done] = ["q", "done"].map((name) => backend.queue(name, rules(), () => {}));
const print = (line) => console.log(JSON.stringify(line));
setTimeout(process.exit, 60_000);

let count = 0;
async function produce() {
  for (;;) {
    const body = `${++count} `.repeat(count % 7 === 0 ? 300 : 3);
    const [[{ id }]] = await kept.put([[newJob(body, { key: `key-${count % 5}` })]]);
    print({ put: id, body });
  }
}

async function work() {
  for (;;) {
    await done.put([[newJob("x".repeat(9000))]]);
    const [[{ id, receipt }]] = (await done.reserve([ask()])).jobs;
    await done.settle([{ id, receipt, action: "delete" }]);
    print({ acknowledged: id });
  }
}

await Promise.all([produce(), produce(), produce(), work()]);
