/**
 * Returns a function that schedules `update` after `delayMs`. Updates never overlap: the calls made
 * during one are coalesced into a single further update, so the latest state is always rendered.
 */
export function createUpdateScheduler(update: () => Promise<void>, delayMs = 0): () => void {
  let state: 'idle' | 'scheduled' | 'running' | 'stale' = 'idle';
  const finishUpdate = (): void => {
    const isStale = state === 'stale';
    state = 'idle';
    if (isStale) scheduleUpdate();
  };
  const scheduleUpdate = (): void => {
    if (state === 'running') state = 'stale';
    if (state !== 'idle') return;
    state = 'scheduled';
    setTimeout(() => {
      state = 'running';
      void update().finally(finishUpdate);
    }, delayMs);
  };
  return scheduleUpdate;
}
