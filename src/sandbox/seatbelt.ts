import { tmpdir } from 'node:os';
import path from 'node:path';
import { logFailure } from '../common/debug.ts';
import { isInside, realPath } from '../common/paths.ts';
import { runSystemProgram } from '../common/system.ts';
import { policyFor } from './policy.ts';
import { type PathRule, request, resolveRules } from './rules.ts';
import type { Confinement, Wrapper } from './sandbox.ts';
import { exactGlob, seatbeltProfile } from './seatbelt-profile.ts';

/** Apple's `mktemp` ends a name with a dot and this many random characters, depending on the release. */
const RANDOM_LENGTHS = [8, 10];

/**
 * Some of Apple's programs ignore `TMPDIR`, and use the user's temporary folder or the system's. They get the names
 * that they make there. The user's folder cannot be listed, so other programs' random names stay unknown.
 */
function temporaryNames(userTemp: string, rules: Pick<PathRule, 'path'>[]) {
  const shared = ['/var/tmp', '/tmp'].map((folder) => realPath(folder));
  const occupied = rules.flatMap(({ path: target }) =>
    isInside(userTemp, target) ? path.relative(userTemp, target).split('/', 1) : [],
  );
  // For a project that `mktemp -d` made, the pattern would override its rules.
  const lengths = RANDOM_LENGTHS.filter((length) => !occupied.some((name) => name.at(-length - 1) === '.'));
  const made = lengths.map((length) => `${userTemp}/*.${'?'.repeat(length)}`);
  const hereDocuments = [userTemp, ...shared].map((folder) => `${folder}/sh-thd*`);
  return {
    openPatterns: [...made, ...made.map((name) => `${name}/**`), ...hereDocuments],
    // Applications' folders, whose names can be guessed and may fit by chance.
    closedPatterns: [`${userTemp}/com.*`],
    // Bash 3.2 asks whether the folder itself is writable. Root owns it, so nothing can be done to it.
    writePatterns: shared.flatMap((folder) => exactGlob(folder) ?? []),
  };
}

export function withSeatbelt(program: string, confinement: Confinement, userTemp: string): Wrapper {
  const { temp, network } = confinement;
  const { requests, env, npmrc } = policyFor(confinement, temp);
  // Nothing can be mounted here, so a write that is meant for a rule's `source` must not reach its path.
  const rules = resolveRules([
    ...request('hidden', ['/tmp', userTemp]),
    ...requests,
    ...request('reveal', ['/private/var/run/resolv.conf', ...(npmrc ? [npmrc] : [])]),
  ]).map((rule) => (rule.source && rule.access === 'write' ? { ...rule, access: 'read' as const } : rule));
  const profile = seatbeltProfile({ rules, ...temporaryNames(userTemp, rules), loopbackPorts: network?.loopbackPorts });

  if (npmrc) env.npm_config_userconfig = npmrc;
  // Apple's git, make and cc start through xcrun. Its shared cache says which programs the user's own commands run.
  env.xcrun_db = path.join(temp, 'xcrun_db');
  env.TMPPREFIX = path.join(temp, 'zsh');
  // Java ignores TMPDIR, and its IPv6 sockets do not count as loopback for the sandbox.
  const java = [`"-Djava.io.tmpdir=${temp}"`, network && '-Djava.net.preferIPv4Stack=true'];
  env.JAVA_TOOL_OPTIONS = [env.JAVA_TOOL_OPTIONS, ...java].filter(Boolean).join(' ');
  return { prefix: [program, '-p', profile], env, identities: [] };
}

export async function loadSeatbelt() {
  const asked = await runSystemProgram('getconf', ['DARWIN_USER_TEMP_DIR']).catch(logFailure('getconf'));
  const userTemp = realPath(path.resolve(String(asked?.stdout || tmpdir())));
  return (program: string, confinement: Confinement) => withSeatbelt(program, confinement, userTemp);
}
