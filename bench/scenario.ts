import type { Row } from "./report/row.ts";
import type { Rounds } from "./rounds.ts";
import type { Kind, Stage } from "./stage.ts";

export interface Settings extends Rounds {
  /** The length of a long queue. Keys, waiters and streams are fixed fractions of it. */
  jobs: number;
  /** For the scenarios that run on several backends. */
  backends: Kind[];
  /** The lines of the table of shapes. */
  shapes: string[];
}

export interface Scenario {
  title: string;
  /** It runs only when it is named. */
  onRequest?: boolean;
  /** Whatever it starts on `stage` is stopped afterwards. It throws at any error, so no figure hides one. */
  run(stage: Stage, settings: Settings): AsyncIterable<Row>;
}
