const [form, button, status, bar, result] = ["form", "button", "[role=status]", "progress", "pre"].map((selector) =>
  document.querySelector(selector),
);

/** The gateway's URL and this visitor's token. */
let access;

async function call(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

/** Shows a job's state and progress, and resolves with its outcome. */
function watch(jobUrl) {
  // EventSource and sendBeacon can't set a header.
  const events = new EventSource(`${jobUrl}/events?access_token=${access.token}`);
  return new Promise((resolve, reject) => {
    const show = ({ data }) => {
      const job = JSON.parse(data);
      status.textContent = job.state;
      bar.value = job.state === "completed" ? 1 : (job.progress ?? 0);
    };
    events.addEventListener("state", show);
    events.addEventListener("progress", show);
    events.addEventListener("end", ({ data }) => resolve(JSON.parse(data).outcome));
    // A broken stream reconnects by itself; it is closed only when the gateway refuses it.
    events.addEventListener("error", () => {
      if (events.readyState === EventSource.CLOSED) reject(new Error("The job can no longer be followed."));
    });
  }).finally(() => events.close());
}

async function shout(text) {
  access = await (await call("/token", { method: "POST" })).json();
  const headers = { authorization: `Bearer ${access.token}` };
  const put = await call(`${access.gateway}/v1/queues/shouts/jobs?keep=60`, { method: "POST", headers, body: text });
  const jobUrl = access.gateway + put.headers.get("location");
  const outcome = await watch(jobUrl);
  if (outcome !== "completed") throw new Error(`The job was ${outcome}.`);
  return (await call(`${jobUrl}/result`, { headers })).text();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = true;
  result.textContent = "";
  try {
    result.textContent = await shout(form.elements.text.value);
  } catch (error) {
    status.textContent = error.message;
  }
  button.disabled = false;
});

addEventListener("pagehide", () => {
  if (!access) return;
  const visit = JSON.stringify({ seconds: Math.round(performance.now() / 1000) });
  navigator.sendBeacon(`${access.gateway}/v1/queues/visits/jobs?ttl=3600&access_token=${access.token}`, visit);
});
