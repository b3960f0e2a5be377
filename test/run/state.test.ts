import fc from 'fast-check';
import { expect, test } from 'vitest';
import { noUsage } from '../../src/relay/usage.ts';
import { advance } from '../../src/run/state.ts';
import { runSchema } from '../../src/store/records.ts';

const QUEUED = {
  agentId: 'abcdefgh',
  number: 1,
  owner: 'owner',
  state: 'working',
  phase: 'queued',
  createdAt: 0,
  activeAt: 0,
  messageId: 'id',
  command: 'true',
  editsChecks: false,
  changedFiles: [],
  changedCount: 0,
  checksChanged: [],
  usage: noUsage(),
  usageByModel: {},
  denied: 0,
  notes: [],
};

const text = fc.string();
const texts = fc.array(text, { maxLength: 3 });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const ending = fc.oneof(
  fc.record({ state: fc.constantFrom('completed', 'cancelled') }),
  fc.record({ state: fc.constant('completed_unverified'), error: maybe(text) }),
  fc.record({ state: fc.constant('failed'), finishReason: fc.constantFrom('timeout', 'interrupted'), error: text }),
);
const FIELDS = {
  phase: { phase: fc.constantFrom('running', 'verifying', 'repairing', 'distilling') },
  placed: { cwd: text },
  activity: { activity: maybe(text) },
  permission: { permission: maybe(fc.record({ request_id: text })) },
  metered: {
    usage: fc.constant(noUsage()),
    usageByModel: fc.constant({}),
    model: maybe(text),
    tokensPerSecond: maybe(fc.nat()),
  },
  denied: {},
  steered: { command: text, editsChecks: fc.boolean() },
  answered: { result: text },
  verified: {
    verification: fc.record({ passed: fc.boolean(), exitCode: fc.nat(), output: text }),
    checksChanged: texts,
  },
  ended: { ending, isUnrecorded: maybe(fc.boolean()) },
  noted: { text },
  changed: { files: texts },
  landed: { conflicts: maybe(texts), install: maybe(texts) },
};
const events = fc.array(
  fc.oneof(...Object.entries(FIELDS).map(([type, fields]) => fc.record({ type: fc.constant(type), ...fields }))),
  { maxLength: 20, size: 'max' },
);

test('after any events, the record is stored whole, with no field of another state', () => {
  fc.assert(
    fc.property(events, (all) => {
      const run = all.reduce(advance, QUEUED);
      expect(runSchema.parse(JSON.parse(JSON.stringify(run)))).toEqual(run);
    }),
    { seed: 1 },
  );
});

test('an ending is final: only notes and what became of the changes can follow it', () => {
  const verdictOf = ({ notes, changedFiles, changedCount, isUnrecorded, conflicts, install, ...verdict }) => verdict;
  fc.assert(
    fc.property(events, ending, events, (before, end, after) => {
      const working = before.filter(({ type }) => type !== 'ended').reduce(advance, QUEUED);
      const ended = advance(working, { type: 'ended', ending: end });
      expect(ended).toMatchObject({ ...end });
      expect(verdictOf(after.reduce(advance, ended))).toEqual(verdictOf(ended));
    }),
    { seed: 1 },
  );
});
