import { resolve } from "node:path";
import { Command, Option } from "commander";
import { exampleText } from "./print.ts";

export function backupCommand(): Command {
  return new Command("backup")
    .description("copy the embedded store, even while a gateway runs on it")
    .argument("<target>", "a new or empty directory; to restore, serve with it as --data")
    .addOption(new Option("--data <dir>", "the data directory to copy").env("JOBGATE_DATA").default("./jobgate-data"))
    .addHelpText("after", exampleText(["jobgate backup /backups/monday --data /var/lib/jobgate"]))
    .action(async (target: string, { data }: { data: string }, command: Command) => {
      const { backUp } = await import("../backends/embedded/backup.ts");
      await backUp(resolve(data), resolve(target)).catch((error: Error) =>
        command.error(`No backup was made: ${error.message}`),
      );
      console.log(`Backed up ${data} to ${target}`);
    });
}
