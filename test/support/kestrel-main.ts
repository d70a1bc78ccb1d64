// Usage: tsx test/support/kestrel-main.ts PORT JOURNAL_DIR [false, to answer `/t=` at once]
import { startKestrel } from "./kestrel.ts";

const [port, dir, blocks] = process.argv.slice(2);
await startKestrel({ port: Number(port), dir, blocks: blocks !== "false" });
