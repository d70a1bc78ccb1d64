// What the calls of a backend and of a store answer alike.

export interface Paged<Item> {
  items: Item[];
  next?: string;
}

/** Ends a watch. */
export type Stop = () => void;
