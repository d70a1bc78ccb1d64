const [form, button, status, bar, result] = ["form", "button", "[role=status]", "progress", "pre"].map((selector) =>
  document.querySelector(selector),
);

/** The gateway's URL and this visitor's token. */
let access;

/** The gateway said no, and would say so again. */
class Refused extends Error {}

async function call(url, options) {
  const response = await fetch(url, options);
  if (response.ok) return response;
  if ([401, 408, 429].includes(response.status) || response.status >= 500) throw new Error(response.statusText);
  throw new Refused((await response.json()).detail);
}

const callQueue = (path, { headers, ...options } = {}) =>
  call(`${access.gateway}/v1/queues/shouts/${path}`, {
    ...options,
    headers: { authorization: `Bearer ${access.token}`, ...headers },
  });

/** Tries a step until the gateway answers it, each time with a fresh token, since the last may have expired. */
async function patiently(step) {
  for (;;) {
    try {
      access = await (await call("/token", { method: "POST" })).json();
      return await step();
    } catch (error) {
      if (error instanceof Refused) throw error;
      status.textContent = "No answer. Trying again…";
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

/** Shows a job's state and progress, and resolves when it has ended or the stream is refused. */
function watch(id) {
  // EventSource and sendBeacon can't set a header.
  const events = new EventSource(`${access.gateway}/v1/queues/shouts/jobs/${id}/events?access_token=${access.token}`);
  return new Promise((resolve) => {
    const show = ({ data }) => {
      const job = JSON.parse(data);
      status.textContent = job.state;
      bar.value = job.state === "completed" ? 1 : (job.progress ?? 0);
    };
    events.addEventListener("state", show);
    events.addEventListener("progress", show);
    events.addEventListener("end", resolve);
    // A broken stream reconnects by itself. It is closed only by a refusal, whose cause EventSource doesn't tell.
    events.addEventListener("error", () => events.readyState === EventSource.CLOSED && resolve());
  }).finally(() => events.close());
}

async function resultOf(id) {
  await watch(id);
  const response = await callQueue(`jobs/${id}/result`);
  if (response.status === 202) throw new Error("The stream ended before the job did.");
  return response.text();
}

async function put(text) {
  // With this header, a put whose answer was lost can be sent again without adding a second job.
  const headers = { "idempotency-key": crypto.randomUUID() };
  const response = await patiently(() => callQueue("jobs?keep=3600", { method: "POST", headers, body: text }));
  const { id } = await response.json();
  sessionStorage.setItem("job", id);
  return id;
}

async function follow(pendingId) {
  button.disabled = true;
  result.textContent = "";
  try {
    const id = await pendingId;
    result.textContent = await patiently(() => resultOf(id));
  } catch (error) {
    status.textContent = error.message;
    sessionStorage.removeItem("job");
  }
  button.disabled = false;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  follow(put(form.elements.text.value));
});

// After a reload, the page goes on with the job that it had.
const lastId = sessionStorage.getItem("job");
if (lastId) follow(lastId);

addEventListener("pagehide", () => {
  if (!access) return;
  const visit = JSON.stringify({ seconds: Math.round(performance.now() / 1000) });
  navigator.sendBeacon(`${access.gateway}/v1/queues/visits/jobs?ttl=3600&access_token=${access.token}`, visit);
});
