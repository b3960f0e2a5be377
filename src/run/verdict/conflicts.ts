import type { AgentChanges } from '../../changes/agent-changes.ts';
import { diff } from '../../changes/diff.ts';
import { unresolved } from '../../changes/markers.ts';
import { toText } from '../../changes/raw-path.ts';
import { oneLine } from '../../common/text.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { Edit } from '../../store/ledger.ts';

const DROPPED_CHARS = 8000;

/** Tells an agent what it has to resolve. Empty if there is nothing. */
export async function conflictNotice({ objects, ledger }: AgentChanges, dropped: Edit[], redactor: Redactor) {
  const marked = await unresolved(objects, ledger.waiting);
  if (marked.length + dropped.length === 0) return '';
  const list = (files: string[]) => files.map((file) => `\n- ${file}`).join('');
  const { patch } = await diff(objects, { edits: dropped, folders: [] }, 2 * DROPPED_CHARS);
  return [
    'Others have changed the workspace, and your work was moved onto their changes. Read files again before you edit them.',
    marked.length > 0 &&
      `These files now have conflict markers (<<<<<<<, =======, >>>>>>>). Edit each so that it keeps what both sides meant, and remove the markers. No git merge is in progress.${list(marked)}`,
    dropped.length > 0 &&
      'These files are in a conflict that markers cannot show: binary, a link, deleted on one side, or with something in the way. ' +
        `They are as the others left them, without your change. Redo it only where that keeps what they meant, and report what you decided.${list(dropped.map((edit) => toText(edit.path)))}\n` +
        `Your change was:\n${redactor.redact(patch).slice(0, DROPPED_CHARS)}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Work that still has conflict markers fails, whatever its check says. */
export async function markerFinding({ objects, ledger }: AgentChanges) {
  const files = await unresolved(objects, ledger.waiting);
  if (files.length === 0) return undefined;
  const reason = `Conflict markers remain in ${oneLine(files.join(', '), 300)}. Nothing lands until they are resolved.`;
  return { kind: 'failed' as const, reason, verification: { passed: false, exitCode: 1, output: reason } };
}
