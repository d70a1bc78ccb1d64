#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command } from "commander";
import { ConfigError } from "../problem.ts";

const commands: Record<string, () => Promise<Command>> = {
  serve: async () => (await import("./serve.ts")).serveCommand(),
  backup: async () => (await import("./backup.ts")).backupCommand(),
};

const { version, description } = createRequire(import.meta.url)("../../package.json");
const program = new Command("jobgate").description(description).version(version);

// A script may run `jobgate put` in a loop, so only the command that was named is loaded.
const named = process.argv[2] ?? "";
for (const load of Object.hasOwn(commands, named) ? [commands[named]!] : Object.values(commands)) {
  program.addCommand(await load());
}

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof ConfigError)) throw error;
  console.error(`jobgate: ${error.message}`);
  process.exit(2);
}
