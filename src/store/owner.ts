import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { execaSync } from 'execa';
import { codeOf } from '../common/errors.ts';
import { shortHash } from '../common/hash.ts';

/** Tells a process from a later one with the same pid. `undefined` when it is not running. */
function startMark(pid: number): string | undefined {
  try {
    if (process.platform === 'linux') {
      const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
      const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return fields[0] === 'Z' ? undefined : fields[19];
    }
    process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    if (codeOf(error) !== 'EPERM') throw error;
  }
  const { stdout } = execaSync('/bin/ps', ['-o', 'lstart=', '-p', String(pid)], {
    env: { TZ: 'UTC' },
    extendEnv: false,
    stripFinalNewline: false,
    reject: false,
  });
  return shortHash(stdout, 8);
}

/** Names this process as `<pid space>-<pid>-<start>`. Containers that share a session root differ in the first part. */
export function ownIdentity(): string {
  const space = hostname() + (process.platform === 'linux' ? readlinkSync('/proc/self/ns/pid') : '');
  return `${shortHash(space, 6)}-${process.pid}-${startMark(process.pid)}`;
}

/** Whether `owner` is running. `undefined` when its pid means nothing to `self`. */
export function isRunning(owner: string, self: string): boolean | undefined {
  if (owner === self) return true;
  const [space, pid, start] = owner.split('-');
  return self.startsWith(`${space}-`) ? startMark(Number(pid)) === start : undefined;
}
