import type { Dispatcher } from "undici";

export interface Answer {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: Buffer;
  /** Why `body` is only the start of what the endpoint had to say. */
  cut?: "too long" | Error;
}

/**
 * Makes one request, and follows no redirect. It resolves within `timeoutMs` however the endpoint behaves: with an
 * error if no status came, else with at most about `maxBytes` of the answer.
 */
export function exchange(
  dispatcher: Dispatcher,
  request: Dispatcher.DispatchOptions,
  { timeoutMs, maxBytes }: { timeoutMs: number; maxBytes: number },
): Promise<Answer | Error> {
  return new Promise((resolve) => {
    let controller: Dispatcher.DispatchController | undefined;
    let head: Pick<Answer, "status" | "headers"> | undefined;
    const chunks: Buffer[] = [];
    let bytes = 0;
    let hasEnded = false;

    function end(cut?: Answer["cut"]): void {
      if (hasEnded) return;
      hasEnded = true;
      clearTimeout(deadline);
      resolve(head ? { status: head.status, headers: head.headers, body: Buffer.concat(chunks), cut } : (cut as Error));
    }

    function giveUp(cut: Answer["cut"]): void {
      end(cut);
      controller?.abort(new Error("given up"));
    }

    const deadline = setTimeout(() => giveUp(new Error(`timed out after ${timeoutMs / 1000} s`)), timeoutMs);
    dispatcher.dispatch(request, {
      onRequestStart(started) {
        controller = started;
        // The connection came too late, and the job has been given back.
        if (hasEnded) started.abort(new Error("given up"));
      },
      onResponseStart(_, status, headers) {
        if (status >= 200) head = { status, headers };
      },
      onResponseData(_, chunk) {
        chunks.push(chunk);
        bytes += chunk.length;
        if (bytes > maxBytes) giveUp("too long");
      },
      onResponseEnd: () => end(head ? undefined : new Error("it ended with no status")),
      onResponseError: (_, error) => end(error),
    });
  });
}
