/** A transaction that didn't fail by its own work. Only with `unknown` may it have been stored. */
export class NotCommitted extends Error {
  constructor(
    readonly outcome: "tryAgain" | "noRoom" | "unknown",
    reason = "",
  ) {
    super(reason);
  }
}
