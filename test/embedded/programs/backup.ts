import { backupCommand } from "../../../src/cli/backup.ts";

await backupCommand().parseAsync();
