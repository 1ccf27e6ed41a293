// What a chart can measure in a sum of receipts.

import { compact, dollars } from "../format.js";

/** A sum's cost in words. Calls with no price never read as zero. */
export function costOf({ calls, unpriced_calls, usd }) {
  return calls && calls === unpriced_calls ? "Unknown" : dollars(usd);
}

const tokens = (row) => row.input_tokens + row.output_tokens;

export const MEASURES = {
  usd: { name: "Dollars", of: (row) => row.usd, tick: dollars, label: costOf },
  tokens: { name: "Tokens", of: tokens, tick: compact, label: (row) => compact(tokens(row)) },
  calls: {
    name: "Calls",
    of: (row) => row.calls,
    tick: compact,
    label: (row) => compact(row.calls),
  },
};
