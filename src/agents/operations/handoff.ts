import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import { checkText, resolveWorkspace } from '../preflight.ts';

/** Keeps a short note for the parent's next conversation in a workspace, in place of the last one. */
export async function writeHandoff(
  { settings, store, secrets }: Uses<'settings' | 'store' | 'secrets'>,
  text: string,
  given?: string,
): Promise<void> {
  const workspace = resolveWorkspace(settings, given);
  checkText('The note', text, LIMITS.handoff);
  const redactor = await secrets.forWorkspace(workspace);
  store.saveHandoff(workspace, redactor.redact(text.trim()));
}

export const readHandoff = ({ settings, store }: Uses<'settings' | 'store'>, given?: string) =>
  store.handoff(resolveWorkspace(settings, given));

export const clearHandoff = ({ settings, store }: Uses<'settings' | 'store'>, given?: string): void =>
  store.saveHandoff(resolveWorkspace(settings, given), undefined);
