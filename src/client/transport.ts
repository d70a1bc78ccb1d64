/** What differs between platforms: how one request is sent, and when a turn of the event loop ends. */
export interface Transport {
  send(request: Outgoing): Promise<Incoming>;
  /** Whether a failure came before anything was sent. A browser doesn't tell, so there every failure is in doubt. */
  neverSent?(error: Error): boolean;
  defer(flush: () => void): void;
  close?(): Promise<void>;
  /** What a reserved job shows as its `worker`, unless the caller names one. */
  workerName?: string;
}

export interface Outgoing {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** From the root of the origin, with its query. */
  path: string;
  headers: Record<string, string>;
  body: string | Uint8Array<ArrayBuffer> | undefined;
  signal: AbortSignal | undefined;
}

export interface Incoming {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  /** The body is read in one of these two ways. Leaving a loop over the chunks ends the request. */
  bytes(): Promise<Uint8Array>;
  chunks: AsyncIterable<Uint8Array>;
}
