import type { FinalFault, JobFault, MachineFault, RunCause } from "./runner.ts";

export function passing(fault: JobFault | MachineFault, retryAt?: number): RunCause {
  return { kind: "passing_fault", fault, ...retryAt !== undefined && { retryAt } };
}

export function final(fault: FinalFault): RunCause {
  return { kind: "final_fault", fault };
}

const BY_STATUS: Partial<Record<number, JobFault | MachineFault>> = {
  401: "signed_out",
  402: "usage_limit",
  403: "signed_out",
  // The model or the address is wrong.
  404: "cannot_start",
  408: "broken_stream",
  429: "rate_limit",
};

/** What an answer of the model's API means, where the host has no code of its own for it. */
export function causeOfStatus(status: number): RunCause {
  const fault = status >= 500 ? "capacity" : BY_STATUS[status];
  return fault ? passing(fault) : final("failed");
}
