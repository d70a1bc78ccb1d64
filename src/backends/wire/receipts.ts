/** A receipt that names the gateway whose connection holds the reservation. `proof` is URL-safe. */
export function receiptOf(gatewayId: string, proof: string): string {
  return `${gatewayId}.${proof}`;
}

export function holderOf(receipt: string): string | undefined {
  const end = receipt.indexOf(".");
  return end > 0 ? receipt.slice(0, end) : undefined;
}

export function proofOf(receipt: string): string {
  return receipt.slice(receipt.indexOf(".") + 1);
}
