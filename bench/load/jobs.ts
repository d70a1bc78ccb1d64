import { randomBytes } from "node:crypto";

export const bodyBytes = 256;
export const body = "x".repeat(bodyBytes);

/** Random, because a peer or a Kestrel server may outlive a run. */
export const freshName = () => `q${randomBytes(4).toString("hex")}`;
