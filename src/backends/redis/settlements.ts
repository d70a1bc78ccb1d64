import type { Rules, Settle } from "../backend.ts";
import type { Argument } from "./connection.ts";
import { readId, readReceipt, triesOf } from "./ids.ts";
import { type Lot, lotsOf } from "./lots.ts";
import { always, type Operation } from "./operation.ts";
import { packResult } from "./record.ts";
import type { RefusedItems } from "./refused.ts";

/** An item with its id and receipt as the script has them. */
interface Claim {
  item: Settle;
  putAt: number;
  sequence: number;
  receipt: number;
}

function claimOf(item: Settle): Claim {
  const { putAt, sequence } = readId(item.id);
  return { item, putAt, sequence, receipt: readReceipt(item.receipt, item.id) };
}

const isBareDelete = ({ item }: Claim): boolean => item.action === "delete" && !item.result;

function isAlike(claim: Claim, { first, count }: Lot<Claim>): boolean {
  const isNext = claim.putAt === first.putAt && claim.sequence === first.sequence + count;
  return isNext && claim.receipt === first.receipt && isBareDelete(claim) && isBareDelete(first);
}

function particularsOf({ item, receipt }: Claim, rules: Rules, attached: Argument[]): object | undefined {
  switch (item.action) {
    case "delete":
      return { resultAt: item.result && attached.push(packResult(item.result)) - 1 };
    case "release": {
      const tries = triesOf(receipt);
      const delayMs = item.delayMs ?? (tries && rules.backoffMs(tries));
      return { priority: item.priority, delayMs, at: item.at || undefined, reason: item.reason || undefined };
    }
    case "snooze":
      return { delayMs: item.delayMs, at: item.at || undefined };
    case "bury":
      return { priority: item.priority, reason: item.reason || undefined };
    case "touch":
      return { ttrMs: item.ttrMs || undefined, progress: item.progress };
    case "unreserve":
      return undefined;
  }
}

export function packSettlements(settlements: Settle[], rules: Rules, attached: Argument[]): object[] {
  return lotsOf(settlements.map(claimOf), isAlike).map(({ first, count }) => {
    const { item, putAt, sequence, receipt } = first;
    const fields = { action: item.action, putAt, sequence, count, receipt };
    return isBareDelete(first) ? fields : Object.assign(fields, particularsOf(first, rules, attached));
  });
}

export function settling(settlements: Settle[], rules: Rules): Operation<RefusedItems> {
  const attached: Argument[] = [];
  const items = packSettlements(settlements, rules, attached);
  return {
    input: { name: "settle", items },
    attached: attached.length > 0 ? attached : undefined,
    size: settlements.length,
    tellsOfChange: always,
  };
}
