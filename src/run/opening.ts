import path from 'node:path';
import { findRepository, readSmall } from '../git/repository.ts';
import type { Settings } from '../settings/settings.ts';
import type { Store } from '../store/store.ts';
import { commandTimeMs } from './ceilings.ts';
import type { Session } from './children.ts';
import { movedNotice, termsNotice, verificationNotice } from './prompts.ts';
import type { Run } from './run.ts';
import type { Site } from './site/site.ts';

/** The first message of a run: what the parent said, after anything of its earlier words that the child has missed. */
export function openingMessage(store: Store, run: Run, site: Site, session: Session): string {
  const missed: string[] = [];
  let lastCwd: string | undefined;
  for (const earlier of store.runsBackwards(run.agent.id, run.record.number - 1)) {
    lastCwd ??= earlier.cwd;
    if (session.remembers(earlier.messageId)) break;
    if (earlier.result) missed.unshift(`You reported:\n${earlier.result}`);
    const events = store.transcript(earlier).slice();
    missed.unshift(
      ...events.flatMap((event) => (event.type === 'prompt' && event.from === 'parent' ? event.text : [])),
    );
  }
  const messages = [...missed, ...run.inbox.splice(0)];
  const said = [...messages, verificationNotice(site.localiseCommand(run.command))].join('\n\n');
  return lastCwd && lastCwd !== site.cwd ? `${said}\n\n${movedNotice(site.cwd)}` : said;
}

/** What differs from run to run. In the system prompt, it would have the waiting child replaced. */
export function termsOf(settings: Settings, run: Run, site: Site, maxSteps: number): string {
  const repository = findRepository(site.agent.workspace, settings.home);
  const head = repository && readSmall(path.join(repository.gitDir, 'HEAD'));
  return termsNotice({
    maxSteps,
    commandSeconds: settings.allowShell ? Math.ceil(commandTimeMs(settings) / 1000) : undefined,
    // A repository that keeps its refs in a reftable has `.invalid` here.
    branch: /^ref: refs\/heads\/([^.\s]\S{0,200})$/m.exec(head ?? '')?.[1],
    editsChecks: site.readOnly ? undefined : run.record.editsChecks === true,
  });
}
