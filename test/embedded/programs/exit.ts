import { newJob, openDriver, rules } from "../../support/driver.ts";

const { backend } = await openDriver(`embedded:${process.argv[2]}`);
await backend.queue("q", rules(), () => {}).put([[newJob("a")]]);
process.exit(3);
