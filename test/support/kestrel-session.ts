const queueName = /^[\w-]{1,100}$/;

/**
 * One client of the Kestrel test server. Where Kestrel, darner and siberite differ it takes the strictest line:
 * one open item for the whole connection, a hang-up after any error, and no answer but END for an empty item.
 */
export class Session {
  #input = Buffer.alloc(0);
  #chunks = [];
  #missingBytes = 0;
  #open;
  #endWait;

  constructor(
    private readonly socket,
    private readonly store,
    private readonly options,
  ) {
    socket.setNoDelay();
    const silence = options.clientTimeoutMs && setTimeout(() => socket.destroy(), options.clientTimeoutMs).unref();
    socket.on("data", (chunk) => {
      silence?.refresh();
      this.#chunks.push(chunk);
      this.#missingBytes -= chunk.length;
      if (this.#missingBytes <= 0) this.#run();
    });
    socket.on("error", () => {});
    for (const event of ["end", "close"]) {
      socket.on(event, () => {
        this.#endWait?.();
        this.#settle("abort");
      });
    }
  }

  #run() {
    this.#input = Buffer.concat([this.#input, ...this.#chunks.splice(0)]);
    this.socket.cork();
    while (!this.#endWait && this.socket.writable && this.#step());
    this.socket.uncork();
  }

  /** Runs the next command, if all of it has come. */
  #step() {
    const lineEnd = this.#input.indexOf("\r\n");
    if (lineEnd < 0) return false;
    const line = this.#input.toString("latin1", 0, lineEnd);
    const [verb, key = "", ...rest] = line.trimEnd().split(" ");
    const bodyBytes = verb === "set" && rest.length === 3 && /^\d+$/.test(rest[2]) ? Number(rest[2]) + 2 : 0;
    const end = lineEnd + 2 + bodyBytes;
    this.#missingBytes = end - this.#input.length;
    if (this.#missingBytes > 0) return false;
    const block = this.#input.subarray(lineEnd + 2, end);
    this.#input = this.#input.subarray(end);
    this.options.onCommand?.(line);

    const [name, ...flags] = key.split("/");
    if (verb === "version") this.#reply("VERSION jobgate-test");
    else if (verb === "stats") this.#stats();
    else if (!["get", "gets", "set", "flush", "delete"].includes(verb)) this.#hangUp("ERROR");
    else if (!queueName.test(name)) this.#hangUp("CLIENT_ERROR");
    else if (verb === "get" || verb === "gets") this.#get(this.store.line(name), flags);
    else if (flags.length > 0) this.#hangUp("CLIENT_ERROR");
    else if (this.options.status === "readOnly" || this.options.status === "quiescent") this.#hangUp("SERVER_ERROR");
    else if (verb === "set") this.#set(this.store.line(name), block);
    else this.#drop(verb, name);
    return true;
  }

  #set(line, block) {
    if (block.length < 2 || block.toString("latin1", block.length - 2) !== "\r\n") {
      return this.#hangUp("CLIENT_ERROR bad data chunk");
    }
    if (line.length >= this.options.maxItems) return this.#reply("NOT_STORED");
    this.store.add(line, Buffer.from(block.subarray(0, -2)));
    this.#reply("STORED");
  }

  #get(line, flags) {
    const waitMs = Number(flags.find((flag) => /^t=\d+$/.test(flag))?.slice(2) ?? 0);
    const mode = flags.filter((flag) => !/^t=\d+$/.test(flag)).join("/");
    if (!["", "open", "close", "close/open", "abort", "peek"].includes(mode)) return this.#hangUp("CLIENT_ERROR");
    if (mode.startsWith("close")) this.#settle("close");
    if (mode === "abort") this.#settle("abort");
    if (mode === "close" || mode === "abort") return this.#reply("END");
    if (this.options.status === "quiescent") return this.#hangUp("SERVER_ERROR");
    if (this.#open) return this.#hangUp("CLIENT_ERROR close current item first");
    if (line.length > 0 || waitMs === 0 || this.options.blocks === false) return this.#read(line, mode);

    const answer = () => {
      this.#endWait();
      this.#read(line, mode);
      queueMicrotask(() => this.#run());
    };
    const timer = setTimeout(answer, waitMs);
    line.waiters.add(answer);
    this.#endWait = () => {
      clearTimeout(timer);
      line.waiters.delete(answer);
      this.#endWait = undefined;
    };
  }

  #read(line, mode) {
    const item = line.peek();
    if (!item) return this.#reply("END");
    if (this.options.unreadable === line.name) return this.#hangUp("SERVER_ERROR Input/output error");
    if (mode !== "peek") this.#open = [line, this.store.open(line)];
    if (mode === "" || item.body.length === 0) this.#settle("close");
    if (item.body.length === 0) return this.#reply("END");
    const head = Buffer.from(`VALUE ${line.name} 0 ${item.body.length}\r\n`);
    this.socket.write(Buffer.concat([head, item.body, Buffer.from("\r\nEND\r\n")]));
  }

  #settle(how) {
    const open = this.#open;
    this.#open = undefined;
    if (open) this.store[how](...open);
  }

  #drop(verb, name) {
    this.store.drop(this.store.line(name));
    if (verb === "flush") this.store.line(name);
    this.#reply(verb === "flush" ? "END" : "DELETED");
  }

  /** With Kestrel's `total_items` and `transactions`, which a careless reader takes for other queues' counters. */
  #stats() {
    const lines = [...this.store.lines.values()].flatMap(({ name, length, total, waiters, open }) =>
      Object.entries({
        items: length,
        total_items: total,
        logsize: this.options.keepJournal === false ? 0 : length + open.size,
        waiters: waiters.size,
        open_transactions: open.size,
        transactions: total - length,
      }).map(([counter, value]) => `STAT queue_${name}_${counter} ${value}`),
    );
    const own = [`STAT uptime ${Math.floor(process.uptime())}`, "STAT version jobgate-test"];
    this.#reply([...own, ...lines, "END"].join("\r\n"));
  }

  #reply(text) {
    this.socket.write(`${text}\r\n`);
  }

  #hangUp(text) {
    this.#settle("abort");
    this.socket.end(`${text}\r\n`);
  }
}
