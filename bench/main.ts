import { writeFile } from "node:fs/promises";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { chart } from "./report/chart.ts";
import { describeMachine } from "./report/machine.ts";
import { type Judged, judge } from "./report/row.ts";
import { table } from "./report/table.ts";
import type { Settings } from "./scenario.ts";
import { scenarios } from "./scenarios/index.ts";
import { kinds, Stage } from "./stage.ts";

const charted = ["single", "batch"];

const multipleOf = (step: number) => (text: string) => {
  if (!(Number(text) > 0 && Number(text) % step === 0))
    throw new InvalidArgumentError(`Use ${step}, ${step * 2}, and so on.`);
  return Number(text);
};

const command = new Command("npm run bench --")
  .description("Measures the built gateway beside its peers. An error fails the run; a missed target doesn't.")
  .addArgument(new Argument("[scenario...]", "all by default").choices(Object.keys(scenarios)))
  .option("--rounds <n>", "rounds after the warm-up", multipleOf(1), 3)
  .option("--seconds <s>", "the length of a round", multipleOf(1), 2)
  .option(
    "--jobs <n>",
    "the length of a long queue; keys, polls and streams scale with it",
    multipleOf(10_000),
    1_000_000,
  )
  .addOption(
    new Option("--backends <kind...>", "for the scenarios that run on several").choices(kinds).default(kinds, "all"),
  )
  .option("--profile <dir>", "write a CPU profile of each gateway, and list its costliest functions; this slows it")
  .option("--json <file>", "also write every round's figures")
  .option("--svg <file>", `also write a bar chart of ${charted.join(" and ")}`)
  .addHelpText(
    "after",
    `
Environment:
  LMSTFY_URL, LMSTFY_TOKEN  a running lmstfy, and a token of its namespace "bench"
  JOBGATE_TEST_KESTREL      kestrel://HOST:PORT of a running server, in place of the test server`,
  )
  .parse();
const { json, svg, profile, ...settings } = command.opts<
  Settings & Partial<Record<"json" | "svg" | "profile", string>>
>();
const names = command.args.length > 0 ? command.args : Object.keys(scenarios);
if (svg && !names.some((name) => charted.includes(name))) command.error(`--svg needs ${charted.join(" or ")}.`);

const stage = new Stage(profile);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stage.clear().finally(() => process.exit(1)));

const machine = await describeMachine();
for (const [name, value] of Object.entries(machine)) console.log(`- ${name}: ${value}`);
console.log(`- Figures: the median and range of ${settings.rounds} rounds of ${settings.seconds} s, after a warm-up`);

const results: { name: string; title: string; rows: Judged[] }[] = [];
const failed: string[] = [];
for (const name of names) {
  const { title, run } = scenarios[name]!;
  console.log(`\n## ${name}: ${title}\n`);
  try {
    const rows: Judged[] = [];
    for await (const row of run(stage, settings)) rows.push(judge(row));
    console.log(table(rows));
    results.push({ name, title, rows });
  } catch (error) {
    console.error(error);
    failed.push(name);
  }
  await stage.clear();
}

const verdicts = results.flatMap(({ rows }) => rows.map((row) => row.verdict));
const tally = ["met", "missed", "not measured"].map((one) => `${verdicts.filter((v) => v === one).length} ${one}`);
console.log(`\nTargets: ${tally.join(", ")}.`);
if (json) await writeFile(json, `${JSON.stringify({ machine, settings, results, failed }, null, 2)}\n`);
if (failed.length > 0) command.error(`Failed: ${failed.join(", ")}.`);
if (svg) await writeFile(svg, chart(results.filter(({ name }) => charted.includes(name))));
