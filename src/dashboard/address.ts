import { useEffect, useState } from "preact/hooks";

// Every view, with its filters and page, has an address in the fragment.

export const states = ["ready", "delayed", "reserved", "buried"] as const;
export type State = (typeof states)[number];

export interface QueuesQuery {
  filter?: string;
  sort?: string;
  page?: string;
}

export interface JobsQuery {
  state?: string;
  key?: string;
  cursor?: string;
}

export type Address =
  | { view: "queues"; query: QueuesQuery }
  | { view: "queue"; queue: string; query: JobsQuery }
  | { view: "job"; queue: string; id: string }
  | { view: "backends" | "nowhere" };

function href(parts: string[], query: object = {}): string {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${parts.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

export const to = {
  queues: (query?: QueuesQuery) => href([], query),
  queue: (queue: string, query?: JobsQuery) => href(["queues", queue], query),
  job: (queue: string, id: string) => href(["queues", queue, "jobs", id]),
  backends: () => href(["backends"]),
};

function parse(hash: string): Address {
  const [, path = "", search] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash)!;
  const query = Object.fromEntries([...new URLSearchParams(search)].filter(([, value]) => value));
  if (path === "") return { view: "queues", query };
  if (path === "backends") return { view: "backends" };
  const [, queue, id] = /^queues\/([^/]+)(?:\/jobs\/([^/]+))?$/.exec(path) ?? [];
  if (queue === undefined) return { view: "nowhere" };
  try {
    return id === undefined
      ? { view: "queue", queue: decodeURIComponent(queue), query }
      : { view: "job", queue: decodeURIComponent(queue), id: decodeURIComponent(id) };
  } catch {
    return { view: "nowhere" };
  }
}

export function useAddress(): Address {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return parse(hash);
}
