import type { Store } from '../store/store.ts';
import type { Session } from './children.ts';
import { movedNotice, verificationNotice } from './prompts.ts';
import type { Run } from './run.ts';
import type { Site } from './site.ts';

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
