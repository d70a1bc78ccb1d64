import type { Action } from "../call.ts";
import { quoted, SqsError } from "../errors.ts";
import * as attributes from "./attributes.ts";
import * as listing from "./listing.ts";
import * as moveTasks from "./move-tasks.ts";
import * as queues from "./queues.ts";
import * as receive from "./receive.ts";
import * as send from "./send.ts";
import * as settle from "./settle.ts";
import * as tags from "./tags.ts";

/** Each of these modules exports its actions under their names in SQS, and nothing else. */
const actions = new Map<string, Action>(
  Object.entries({ ...attributes, ...listing, ...moveTasks, ...queues, ...receive, ...send, ...settle, ...tags }),
);

export function actionNamed(name: string): Action {
  const action = actions.get(name);
  if (action) return action;
  if (name === "AddPermission" || name === "RemovePermission") {
    throw new SqsError("UnsupportedOperation", `${name} is not available, since tokens decide who may do what.`);
  }
  throw new SqsError("InvalidAction", `${quoted(name)} is not an action of SQS.`);
}
