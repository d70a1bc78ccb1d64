const PATIENCE_MS = 30_000;

export const isOk = ({ status }) => status >= 200 && status < 300;

/** An answer is `unconfirmed` if its protocol says "done" also of a request that did nothing. */
export const succeeded = (answer) => isOk(answer) && !answer.unconfirmed;

/** No answer, or one that doesn't say whether the request took effect. */
export const uncertain = ({ status, code, unconfirmed = false }) =>
  status === 0 ? code !== "ECONNREFUSED" : unconfirmed || (status >= 500 && status !== 503);

export const worthRepeating = ({ status }) => status === 0 || status >= 500;

/**
 * Sends a request, and notes in `exchange` its `sentAt`, `answeredAt`, `status` and `code`. The status of no answer is
 * 0, and the times are this process's. Resolves with what the answer holds.
 */
export async function exchangeWith(gateway, exchange, [method, path, options], patienceMs = PATIENCE_MS) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), patienceMs);
  exchange.sentAt = performance.now();
  try {
    const answer = await gateway.request(method, path, { ...options, signal: abort.signal });
    const content = answer.bytes?.length === 0 ? {} : answer.json;
    Object.assign(exchange, { status: answer.status, code: content.code, detail: content.detail });
    return content;
  } catch (error) {
    Object.assign(exchange, { status: 0, code: abort.signal.aborted ? "abandoned" : (error.code ?? error.name) });
    return {};
  } finally {
    exchange.answeredAt = performance.now();
    clearTimeout(timer);
  }
}
