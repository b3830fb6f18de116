import type { FinalFault, JobFault, MachineFault, RunCause } from "./runner.ts";

export function passing(fault: JobFault | MachineFault, retryAt?: number): RunCause {
  return { kind: "passing_fault", fault, ...retryAt !== undefined && { retryAt } };
}

export function final(fault: FinalFault): RunCause {
  return { kind: "final_fault", fault };
}

/** What an answer of the model's API means, where the host has no code of its own for it. */
export function causeOfStatus(status: number | undefined): RunCause {
  switch (status) {
    case 401:
    case 403:
      return passing("signed_out");
    case 402:
      return passing("usage_limit");
    // The model or the address is wrong.
    case 404:
      return passing("cannot_start");
    case 408:
      return passing("broken_stream");
    case 429:
      return passing("rate_limit");
    default:
      return status !== undefined && status >= 500 ? passing("capacity") : final("failed");
  }
}
