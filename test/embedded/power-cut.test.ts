// A power cut leaves any of the sectors of an unfinished write on the disk, and the others as they were.
import { constants, mkdtempSync, readdirSync, readFileSync, readlinkSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, vi } from "vitest";
import { journalFile } from "../../src/backends/embedded/disk/journal.ts";
import { dataFile } from "../../src/backends/embedded/disk/lmdb.ts";
import { newJob } from "../support/driver.ts";
import { bodiesIn, crashedCopy, openStore, test, withDb } from "./fixtures.ts";

const SECTOR_BYTES = 512;
const TORN = "torn".repeat(300);

beforeEach(({ skip }) => skip(process.platform !== "linux", "the journal is used only on Linux"));
// Without the timer, the journal's entries stay there until a test has them committed.
beforeEach(() => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }));
afterEach(() => vi.useRealTimers());

const filesOf = (dir) => ({ data: readFileSync(dataFile(dir)), journal: readFileSync(journalFile(dir)) });
const put = async (queue, body) => (await queue.put([[newJob(body.padEnd(1200))]]))[0][0].id;

function directoryWith(dir, { data, journal }) {
  const copy = mkdtempSync(join(dir, "cut-"));
  writeFileSync(dataFile(copy), data);
  writeFileSync(journalFile(copy), journal);
  return copy;
}

function commitJournal(queue) {
  vi.advanceTimersByTime(1000);
  return queue.counts();
}

/** What a write may have left: all of its sectors but one, and only its first. */
function* tornWrites(before, after) {
  const sector = (file, at) => file.subarray(at, at + SECTOR_BYTES);
  const written = [];
  for (let at = 0; at < after.length; at += SECTOR_BYTES) {
    if (!sector(before, at).equals(sector(after, at))) written.push(at);
  }
  expect(written.length).toBeGreaterThan(2);
  for (const lost of [...written.map((at) => [at]), written.slice(1)]) {
    const torn = Buffer.from(after);
    for (const at of lost) sector(before, at).copy(torn, at);
    yield torn;
  }
}

test("a write to the journal ends only once it is synced", async ({ dir }) => {
  await openStore(dir);
  const isJournal = (descriptor) => {
    try {
      return readlinkSync(`/proc/self/fd/${descriptor}`) === realpathSync(journalFile(dir));
    } catch {
      // The listing's own descriptor is closed by now.
      return false;
    }
  };
  const [descriptor] = readdirSync("/proc/self/fd").filter(isJournal);
  const [, flags] = /flags:\s+(\d+)/.exec(readFileSync(`/proc/self/fdinfo/${descriptor}`, "utf8"));
  expect(Number.parseInt(flags, 8) & constants.O_DSYNC).toBe(constants.O_DSYNC);
});

test.for([
  ["the first", []],
  ["a later one", ["b"]],
])("an entry that is torn over older ones is left out whole: %s", async ([, answered], { dir }) => {
  const { queue } = await openStore(dir);
  const first = await put(queue, "a");
  for (const body of ["x", "y"]) await queue.byId.cancel(await put(queue, body), false);
  await commitJournal(queue);
  for (const body of answered) await put(queue, body);
  const before = filesOf(dir);
  await Promise.all([queue.byId.cancel(first, false), put(queue, TORN)]);

  for (const journal of tornWrites(before.journal, filesOf(dir).journal)) {
    expect(await bodiesIn(directoryWith(dir, { ...before, journal }))).toEqual(["a", ...answered]);
  }
  expect(await bodiesIn(crashedCopy(dir))).toEqual([...answered, TORN]);
});

test("what is answered after a start on a torn journal outlives the next cut", async ({ dir }) => {
  const { queue } = await openStore(dir);
  await put(queue, "a");
  const before = filesOf(dir);
  await put(queue, TORN);
  const [journal] = tornWrites(before.journal, filesOf(dir).journal);

  const restarted = directoryWith(dir, { ...before, journal });
  const again = await openStore(restarted);
  for (const body of ["b", "c"]) await put(again.queue, body);
  expect(await bodiesIn(crashedCopy(restarted))).toEqual(["a", "b", "c"]);
});

test("a cut while the journal is moved into the store's file loses nothing, and repeats nothing", async ({ dir }) => {
  const { queue } = await openStore(dir);
  const first = await put(queue, "done");
  await put(queue, "a");
  await commitJournal(queue);
  await put(queue, "b");
  await queue.byId.cancel(first, false);
  const before = filesOf(dir);
  await commitJournal(queue);
  const after = filesOf(dir);

  // LMDB syncs its new pages, and only then writes one of the two at the start of the file, which lead to them.
  const { pageSize } = await withDb(crashedCopy(dir), (db) => db.getStats());
  const unfinished = Buffer.concat([before.data.subarray(0, 2 * pageSize), after.data.subarray(2 * pageSize)]);
  expect(unfinished.equals(before.data) || unfinished.equals(after.data)).toBe(false);
  for (const data of [unfinished, after.data]) {
    expect(await bodiesIn(directoryWith(dir, { ...after, data }))).toEqual(["a", "b"]);
  }
});
