import { setImmediate as settle } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RunQueue } from '../../src/run/queue.ts';

test('whatever is cancelled, runs start in order, within the limit, and no place is lost', async () => {
  const move = fc.tuple(fc.constantFrom('add', 'add', 'finish', 'cancel'), fc.nat());
  await fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 3 }),
      fc.array(move, { maxLength: 40, size: 'max' }),
      async (limit, moves) => {
        const queue = new RunQueue(limit);
        const runs = [];
        const count = (state) => runs.filter((run) => run.state === state).length;
        for (const [action, pick] of moves) {
          const picked = runs[pick % runs.length];
          if (action === 'add') {
            const run = { state: 'waiting', abort: new AbortController() };
            runs.push(run);
            queue.admit(run.abort.signal).then(
              (leave) => Object.assign(run, { state: 'running', leave }),
              () => Object.assign(run, { state: 'over' }),
            );
          } else if (action === 'cancel') picked?.abort.abort();
          else if (picked?.state === 'running') Object.assign(picked, { state: 'over' }).leave();
          await settle();
          expect(count('running')).toBe(Math.min(limit, count('running') + count('waiting')));
          expect(runs.map(({ state }) => state).join()).not.toMatch(/waiting.*running/);
        }
      },
    ),
    { seed: 1 },
  );
});
