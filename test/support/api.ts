import { Pool } from "undici";

/**
 * Plain HTTP for tests: no retries, and paths sent as written. With several URLs, requests take them in turn.
 *
 *   const api = connectApi(gateway.url, { headers: { authorization: "Bearer …" } });
 *   const { status, headers, json } = await api.post("/v1/queues/q/jobs", { query: { delay: 1 }, body: "hello" });
 *   const id = await api.queue("q").put("hello");
 *   await api.close();
 */
export function connectApi(urls, { headers = {} } = {}) {
  const pools = [urls].flat().map((url) => new Pool(url, { headersTimeout: 0, bodyTimeout: 0 }));
  return {
    ...apiOver(pools, headers),
    /** The same, for each URL alone. */
    gateways: pools.map((pool) => apiOver([pool], headers)),
    /** Also drops the requests that are still open. */
    close: () => Promise.all(pools.map((pool) => pool.destroy())),
  };
}

function apiOver(pools, commonHeaders) {
  let turn = 0;

  function send(method, path, { query = {}, headers = {}, json, body = JSON.stringify(json), signal } = {}) {
    const type = json === undefined ? {} : { "content-type": "application/json" };
    return pools[turn++ % pools.length].request({
      method,
      path: withQuery(path, query),
      headers: { ...commonHeaders, ...type, ...headers },
      body,
      signal,
    });
  }

  /** Resolves with `{ status, headers, bytes, text, json }`, whatever the status. */
  async function request(method, path, options) {
    const { statusCode: status, headers, body } = await send(method, path, options);
    const bytes = Buffer.from(await body.arrayBuffer());
    return {
      status,
      headers,
      bytes,
      get text() {
        return bytes.toString();
      },
      get json() {
        return JSON.parse(bytes.toString());
      },
    };
  }

  /** Opens a stream of server-sent events. `events` fills as they come, and `ended` resolves with all of them. */
  async function stream(path, options) {
    const { statusCode: status, headers, body } = await send("GET", path, options);
    const events = [];
    const ended = readEvents(body, events);
    // A stream that nobody awaits is dropped by close().
    ended.catch(() => {});
    return { status, headers, events, ended };
  }

  const api = {
    request,
    stream,
    get: (path, options) => request("GET", path, options),
    post: (path, options) => request("POST", path, options),
    delete: (path, options) => request("DELETE", path, options),
    queue: (name) => queueOver(api, name),
  };
  return api;
}

/** The everyday requests on one queue. Each throws unless it succeeds, and resolves with what the answer holds. */
function queueOver(api, name) {
  const path = `/v1/queues/${encodeURIComponent(name)}`;
  const jobPath = (id) => `${path}/jobs/${id}`;

  async function call(status, method, target, options) {
    const answer = await api.request(method, target, options);
    if (![status].flat().includes(answer.status))
      throw new Error(`${method} ${target} got ${answer.status}: ${answer.text}`);
    return status === 204 ? undefined : answer.json;
  }

  const settle =
    (action) =>
    ({ id, receipt }, query = {}, options = {}) =>
      call(204, "POST", `${jobPath(id)}/${action}`, { query: { receipt, ...query }, ...options });

  return {
    name,
    path,
    jobPath,
    put: async (body, query, headers) => (await call(201, "POST", `${path}/jobs`, { body, query, headers })).id,
    /** A string stands for `{ body }`. */
    async putBatch(items, query) {
      const jobs = items.map((item) => (typeof item === "string" ? { body: item } : item));
      return (await call(201, "POST", `${path}/batches`, { json: { jobs }, query })).ids;
    },
    reserve: async (query, options) => (await call(200, "POST", `${path}/reservations`, { query, ...options })).jobs,
    ack: ({ id, receipt }) => call(204, "DELETE", jobPath(id), { query: { receipt } }),
    ackAll: async (jobs) => {
      const json = { jobs: jobs.map(({ id, receipt }) => ({ queue: name, id, receipt })) };
      return (await call(200, "POST", "/v1/acks", { json })).results;
    },
    complete: (job, body, headers) => settle("complete")(job, {}, { body, headers }),
    release: settle("release"),
    snooze: settle("snooze"),
    bury: settle("bury"),
    touch: settle("touch"),
    job: (id) => call(200, "GET", jobPath(id)),
    kickJob: (id) => call(204, "POST", `${jobPath(id)}/kick`),
    cancel: (id, query) => call(204, "DELETE", jobPath(id), { query }),
    counts: () => call(200, "GET", path),
    peek: (query) => call(200, "GET", `${path}/jobs`, { query }),
    kick: async (query) => (await call(200, "POST", `${path}/kick`, { query })).kicked,
    purge: async (query) => (await call(200, "POST", `${path}/purge`, { query })).deleted,
    pause: (query) => call(204, "POST", `${path}/pause`, { query }),
    resume: () => call(204, "POST", `${path}/resume`),
    remove: () => call(200, "DELETE", path),
    schedule(name) {
      const target = `${path}/schedules/${name}`;
      return {
        path: target,
        save: (json) => call([200, 201], "PUT", target, { json }),
        get: (query) => call(200, "GET", target, { query }),
        remove: () => call(204, "DELETE", target),
      };
    },
  };
}

/** An array repeats its parameter, and `undefined` leaves it out. */
function withQuery(path, query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => `${name}=${encodeURIComponent(value)}`),
  );
  return pairs.length === 0 ? path : `${path}${path.includes("?") ? "&" : "?"}${pairs.join("&")}`;
}

async function readEvents(body, events) {
  const decoder = new TextDecoder();
  let unfinished = "";
  for await (const bytes of body) {
    const blocks = (unfinished + decoder.decode(bytes, { stream: true })).split("\n\n");
    unfinished = blocks.pop();
    for (const block of blocks) {
      const { event, id, data } = Object.fromEntries([...block.matchAll(/^(\w+): ?(.*)$/gm)].map((m) => m.slice(1)));
      if (data !== undefined) events.push({ event, id, data: JSON.parse(data) });
    }
  }
  return events;
}
