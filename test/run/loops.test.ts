import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LOOP_REPEATS, LoopDetector, WAITING_REPEATS } from '../../src/run/loops.ts';

const loopsIn = (steps) => {
  const detector = new LoopDetector();
  return steps.some(([command, outcome], index) =>
    detector.see({ tool: 'Bash', input: { command, description: index } }, outcome),
  );
};

test('any cycle is a loop, whatever time its commands report', () => {
  fc.assert(
    fc.property(fc.array(fc.string(), { minLength: 1, maxLength: 5 }), (cycle) => {
      const rounds = Array.from({ length: LOOP_REPEATS + 1 }, (_, round) =>
        cycle.map((command) => [command, `failed in 0.${round}s`]),
      );
      expect(loopsIn(rounds.flat())).toBe(true);
    }),
    { seed: 1 },
  );
});

test('it is no loop while a new edit or a new outcome keeps coming', () => {
  fc.assert(
    fc.property(fc.array(fc.boolean(), { maxLength: 50 }), (rounds) => {
      const steps = rounds.flatMap((edits, round) =>
        edits
          ? [
              [`edit ${round}`, ''],
              ['test', 'red'],
            ]
          : [['test', `${round} red`]],
      );
      expect(loopsIn(steps)).toBe(false);
    }),
    { seed: 1 },
  );
});

test.each([[['sleep 1; tail log']], [['sleep 30', 'cat log']], [['until [ -e done ]; do sleep 0.5; done']]])(
  'waiting with %j is a loop only after much longer',
  (commands) => {
    const rounds = (count) => Array.from({ length: count }, () => commands.map((command) => [command, ''])).flat();
    expect(loopsIn(rounds(WAITING_REPEATS - 1))).toBe(false);
    expect(loopsIn(rounds(WAITING_REPEATS + 1))).toBe(true);
  },
);

test('the warning comes once, with the last call before the one that ends the run', () => {
  const detector = new LoopDetector();
  const call = { tool: 'Bash', input: { command: 'grep sleep log' } };
  const story = Array.from({ length: LOOP_REPEATS }, () => {
    const warning = detector.warningFor(call);
    return detector.see(call, '') ? 'ended' : warning ? 'warned' : 'ran';
  });
  expect(story).toEqual(['ran', 'ran', 'ran', 'warned', 'ended']);
});
