import type { AgentChanges } from '../changes/agent-changes.ts';
import { type Changeset, combine, invert, select } from '../changes/edits.ts';
import { toText } from '../changes/raw-path.ts';
import type { Recorder } from '../changes/recorder.ts';
import { impose } from '../changes/write.ts';
import { tail } from '../common/text.ts';
import type { Store } from '../store/store.ts';
import { checksChanged } from '../verify/checks.ts';
import { runVerification, type Verification, verificationShell } from '../verify/command.ts';
import { versionsOf } from '../verify/versions.ts';
import type { Machine } from './machine.ts';
import type { Run } from './run.ts';
import type { Site } from './site.ts';
import type { Sites } from './sites.ts';
import { changedEvent } from './turn.ts';

export interface Finding {
  verification: Verification;
  /** It passed, but failed again once the checks that the agent edited were put back. */
  onlyWithEdits: boolean;
}

export interface ExamineParts {
  machine: Machine;
  store: Store;
  sites: Sites;
  site: Site;
  changes: AgentChanges;
  recorder: Recorder;
}

async function verify(run: Run, machine: Machine, site: Site, originals = false): Promise<Verification> {
  const { command, signal } = run;
  signal.throwIfAborted();
  using scratch = site.copy?.scratch();
  const shell = site.start(verificationShell(machine.bash()), site.confine({ scratch: scratch?.folder }));
  const timeoutMs = machine.settings.verifyTimeoutMs;
  const result = await runVerification(shell, site.localiseCommand(command), { timeoutMs, signal });
  if (!result.passed && (await site.clearWay({ output: result.output }))) {
    return verify(run, machine, site, originals);
  }
  const output = tail(run.clean(result.output).trim(), 16_000);
  run.log({ type: 'verification', command, originals, ...result, output });
  return { ...result, output };
}

/** The run's changes, with those of earlier runs that did not pass this command, which may have gutted its checks. */
function unacceptedChanges({ agent, record }: Run, store: Store, { ledger }: AgentChanges): Changeset {
  const accepted = [...store.runsBackwards(agent.id, record.number - 1)].find(
    (earlier) => earlier.state === 'completed' && (earlier.editsChecks || earlier.command === record.command),
  );
  return combine([...ledger.landed, ...ledger.waiting].filter((step) => step.run > (accepted?.number ?? 0)));
}

/** Verifies again with `edits` taken back. An agent that works in place gets a copy for that. */
async function verifyWithout(run: Run, { machine, sites, site, changes }: ExamineParts, edits: Changeset) {
  const copySite = site.copy ? site : await sites.open(site.agent, false);
  if (copySite !== site) await sites.fill(copySite, run.signal);
  try {
    await impose(changes.objects, copySite.workFolder, invert(edits));
    return await verify(run, machine, copySite, true);
  } finally {
    if (copySite === site) await impose(changes.objects, site.workFolder, edits);
    else copySite.copy?.putAway();
  }
}

/** Decides whether a run's work passes: by the caller's command, and by the checks as they were before the work. */
export async function examine(run: Run, parts: ExamineParts): Promise<Finding> {
  const { machine, store, site, changes, recorder } = parts;
  run.emit({ type: 'phase', phase: 'verifying' });
  const first = await recorder.duringCheck(() => verify(run, machine, site));
  run.emit(changedEvent(recorder.recorded));

  const work = unacceptedChanges(run, store, changes);
  const edited = await checksChanged(
    versionsOf(changes.objects, work, run.agent.workspace, site.workFolder),
    run.command,
  );
  const checkEdits = select(work, (file) => edited.includes(toText(file)) && file);
  const isInDoubt = first.passed && edited.length > 0 && !run.record.editsChecks;
  const verification = isInDoubt ? await verifyWithout(run, parts, checkEdits) : first;

  const output = verification.passed ? '' : tail(site.delocalise(verification.output), 2000);
  run.emit({ type: 'verified', verification: { ...verification, output }, checksChanged: edited });
  return { verification, onlyWithEdits: first.passed && !verification.passed };
}
