import { readdirSync, readFileSync } from 'node:fs';
import { type ExecaError, execa } from 'execa';
import { attempt } from '../common/files.ts';
import { hasTag, limitFor } from './marks.ts';

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  name: string;
  /** Tells it from a later process with the same pid. */
  identity: string;
  /** In milliseconds since 1970, and up to `START_ERROR_MS` too early. */
  started: number;
  /** False once it has exited and only waits to be reaped. */
  running: boolean;
  marked: boolean;
}

export type ProcessTable = () => Promise<ProcessEntry[]>;

/** `ps` rounds a start down to the second, and Linux does the same to the boot time that starts count from. */
export const START_ERROR_MS = 2000;
const TICK_MS = 10;
const KERNEL_THREAD = 0x00200000;
const MAX_PASSES = 20;

/** As UTF-8, Node reads these without the 64 KB buffer that it would otherwise allocate for each. */
const readProc = (pid: string, file: string) => attempt(() => readFileSync(`/proc/${pid}/${file}`, 'utf8'));

/** Lists processes from `/proc`, looking for the marks of a tag or owner once in each. */
function procTable(tagOrOwnerId: string): ProcessTable {
  const limit = new RegExp(`^Max file locks +(?=\\d{19} )${limitFor(tagOrOwnerId)}`, 'm');
  const marks = new Map<string, boolean>();
  const booted = Number(/^btime (\d+)/m.exec(readProc('.', 'stat') ?? '')?.[1]) * 1000;

  /** Gives nothing for a process that has just gone or is in the middle of `exec`. */
  const inspect = (pid: string): ProcessEntry | undefined => {
    const [, name = '', rest] = /^\d+ \((.*)\) (.*)$/s.exec(readProc(pid, 'stat') ?? '') ?? [];
    if (!rest) return undefined;
    // Numbered as in proc_pid_stat(5).
    const fields = ['', pid, name, ...rest.split(' ')];
    const field = (number: number) => fields[number] ?? '';
    const identity = `${pid} ${field(22)}`;
    const running = !/[ZX]/.test(field(3)) || Number(field(20)) > 1;

    if (!marks.has(identity) && !(Number(field(9)) & KERNEL_THREAD)) {
      const limits = readProc(pid, 'limits');
      if (limits === '' || (limits === undefined && readProc(pid, 'stat') === undefined)) return undefined;
      if (limit.test(limits ?? '')) marks.set(identity, true);
      else {
        const environment = readProc(pid, 'environ');
        if (running && environment === '' && field(51) === '0') return undefined;
        marks.set(identity, hasTag(environment?.split('\0') ?? [], tagOrOwnerId));
      }
    }
    const marked = marks.get(identity) ?? false;
    const ids = { pid: Number(pid), parent: Number(field(4)), group: Number(field(5)) };
    return { ...ids, name, identity, started: booted + Number(field(22)) * TICK_MS, running, marked };
  };

  return async () => {
    const entries = new Map<string, ProcessEntry>();
    // A process that vanished during a pass may have left a child that the pass did not list.
    for (let pass = 0, complete = false; !complete && pass < MAX_PASSES; pass++) {
      complete = true;
      for (const pid of readdirSync('/proc').reverse()) {
        if (!/^\d/.test(pid) || entries.has(pid)) continue;
        const entry = inspect(pid);
        if (entry) entries.set(pid, entry);
        else complete = false;
      }
    }
    return [...entries.values()];
  };
}

/** Lists processes with `ps`, where there is no `/proc`. macOS hides the marks of its own programs, such as `sh`. */
export function psTable(tagOrOwnerId: string): ProcessTable {
  const withEnvironment = process.platform === 'darwin' ? '-axEww' : 'axeww';
  const options = { cwd: '/', env: { LC_ALL: 'C', TZ: 'UTC0' }, extendEnv: false, cleanup: false, timeout: 10_000 };
  return async () => {
    const columns = [withEnvironment, '-o', 'pid=,ppid=,pgid=,stat=,lstart=,command='];
    const { stdout } = await execa('/bin/ps', columns, options).catch((error: ExecaError) => {
      // The full message quotes the output, which holds every process's environment.
      throw new Error(error.shortMessage);
    });
    return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\S+) +(.{24}) +(\S+)(.*)$/gm)].map(
      ([, pid, parent, group, state = '', started, name = '', rest = '']) => ({
        pid: Number(pid),
        parent: Number(parent),
        group: Number(group),
        name,
        identity: `${pid} ${started}`,
        started: Date.parse(`${started} UTC`),
        running: !state.startsWith('Z'),
        marked: hasTag(rest.split(' '), tagOrOwnerId),
      }),
    );
  };
}

export const processTable = process.platform === 'linux' ? procTable : psTable;
