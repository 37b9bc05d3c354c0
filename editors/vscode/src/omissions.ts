// An empty result means "none" only if no data is missing.

import type { ServerStatus } from './protocol';

/** Returns why a result is empty. `noneText` applies only if the data is complete. */
export function describeEmptyResult(
  noneText: string,
  status: ServerStatus | undefined,
  omissions = status?.omissions,
): string {
  if (omissions?.length) return omissions.join(' ');
  return status?.jobsLeft === 0 ? noneText : 'The analysis is still running.';
}
