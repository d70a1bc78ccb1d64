import { appendFileSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** One queue. `front` holds the next items, last first, so that neither end costs more as the queue grows. */
class Line {
  front = [];
  back = [];
  open = new Set();
  waiters = new Set();
  total = 0;

  constructor(readonly name) {}

  get length() {
    return this.front.length + this.back.length;
  }

  peek() {
    if (this.front.length === 0) this.front = this.back.splice(0).reverse();
    return this.front.at(-1);
  }

  /** As in Kestrel, an item wakes one waiter, even if that one only peeks. */
  wakeOne() {
    const [first] = this.waiters;
    first?.();
  }
}

const added = (name, item) => `+ ${item.id} ${name} ${item.body.toString("base64")}\n`;

/** The queues of the Kestrel test server. With a directory, every change is written there before it is answered. */
export class Store {
  lines = new Map();
  #lastId = 0;
  #journal;

  constructor(dir) {
    if (dir) this.#replay(join(dir, "journal"));
  }

  /** As on the real servers, reading a queue creates it. */
  line(name) {
    if (!this.lines.has(name)) this.lines.set(name, new Line(name));
    return this.lines.get(name);
  }

  add(line, body) {
    const item = { id: ++this.#lastId, body };
    if (this.#journal) appendFileSync(this.#journal, added(line.name, item));
    line.back.push(item);
    line.total++;
    line.wakeOne();
  }

  open(line) {
    const item = line.peek();
    line.open.add(line.front.pop());
    return item;
  }

  close(line, item) {
    if (line.open.delete(item) && this.#journal) appendFileSync(this.#journal, `- ${item.id}\n`);
  }

  abort(line, item) {
    if (!line.open.delete(item)) return;
    line.front.push(item);
    line.wakeOne();
  }

  /** As on darner and siberite, an item that is open now has no queue to go back to. */
  drop(line) {
    while (line.length > 0) this.open(line);
    for (const item of line.open) this.close(line, item);
    this.lines.delete(line.name);
  }

  #replay(path) {
    const live = new Map();
    // What follows the last newline is empty, or a record that a kill cut short.
    for (const record of readFileSync(path, { encoding: "latin1", flag: "a+" }).split("\n").slice(0, -1)) {
      const [sign, id, name, body] = record.split(" ");
      if (sign === "+") live.set(id, [name, { id: Number(id), body: Buffer.from(body, "base64") }]);
      else live.delete(id);
    }
    for (const [name, item] of live.values()) {
      this.line(name).back.push(item);
      this.#lastId = item.id;
    }
    writeFileSync(`${path}.new`, [...live.values()].map(([name, item]) => added(name, item)).join(""));
    renameSync(`${path}.new`, path);
    this.#journal = openSync(path, "a");
  }
}
