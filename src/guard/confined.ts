import { isInside } from '../common/paths.ts';
import type { Inspection } from './inspection.ts';
import { hasMark, isOpaque, show } from './marks.ts';
import { dropsUncommitted } from './paths/uncommitted.ts';
import type { Confined } from './scope.ts';
import type { Escalation, Finding } from './verdict.ts';

type Harmless = (finding: Finding, confined: Confined, inspection: Inspection) => boolean;

const WEIGHTY_TEXT =
  /\b(git|gh|sudo|su|doas|rm|curl|wget|ssh|scp|nc|p?kill\w*|push|publish|claude|eval|sh|bash)\b|\.(env|ssh|aws|pem|key|mcp)\b|secret|credential|[\ufdd0-\ufdd8]/i;

const always = () => true;
const never = () => false;

/** What is read goes to the provider, so only names, and files that are not there, are harmless. */
const showsNothing: Harmless = ({ path = '', access = '' }, _, { zones, disk }) =>
  !isInside(zones.home, path) && (/^(list|walk)$/.test(access) || !disk.stat(fixedPart(path)));

const keepsUncommitted: Harmless = ({ loss }, confined) => loss !== undefined && !dropsUncommitted(loss, confined);

/** The part of a path before its first wildcard. */
function fixedPart(file: string): string {
  const segments = file.split('/');
  const end = segments.findIndex(hasMark);
  return end < 0 ? file : segments.slice(0, end).join('/') || '/';
}

/** When each escalation needs nobody's permission in a private copy with a closed sandbox. Denials always stand. */
const HARMLESS: Record<Escalation, Harmless> = {
  'unknown-command': always,
  'inline-code': always,
  'changes-execution': always,
  // The proxy asks about the host. It does not see what an address that is put together at run time carries out.
  network: ({ subject }) => !isOpaque(subject),
  'risky-task': (_, { reachesServices }) => !reachesServices,
  'unknown-process': (_, { ownProcesses }) => ownProcesses,
  'outside-read': showsNothing,
  'outside-run': (finding, confined, inspection) =>
    inspection.zones.isToolchain(finding.path ?? '') || showsNothing(finding, confined, inspection),
  'discards-work': keepsUncommitted,
  'git-state': (finding, confined, inspection) =>
    finding.path === undefined ? keepsUncommitted(finding, confined, inspection) : show(finding.path).endsWith('.lock'),
  'bulk-delete': ({ path }, { isUsers }) => path !== undefined && !isUsers(fixedPart(path)),
  // An unknown command or an unknown deletion may be anything. Any other use of an unknown path is a read or an edit.
  unresolved: ({ access }) => access !== undefined && !/^(remove|move)$/.test(access),
  'may-hold-secrets': never,
  'fetched-code': never,
  'skips-hooks': never,
  'fills-disk': never,
  'unknown-tool': never,
  // Bash refuses it too. In case it does not, what the guard could not follow must hold nothing that it would stop.
  unparsable: (_, __, { input }) => !WEIGHTY_TEXT.test(JSON.stringify(input).replace(/\\[nt]/g, ' ')),
  'too-complex': never,
};

export function isHarmless(finding: Finding & { rule: Escalation }, inspection: Inspection): boolean {
  const { confined } = inspection.scope;
  return confined !== undefined && HARMLESS[finding.rule](finding, confined, inspection);
}
