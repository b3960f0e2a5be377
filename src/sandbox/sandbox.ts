import { messageOf, Refusal } from '../common/errors.ts';
import { shortHash } from '../common/hash.ts';
import { type Environment, findProgram, pathFolders } from '../common/programs.ts';
import { withBubblewrap } from './bubblewrap.ts';
import { overlaysWith } from './overlays.ts';
import { probe } from './probe.ts';

export interface OverlayMount {
  target: string;
  /** From the bottom up. They are never written. */
  lower: string[];
  upper: string;
  work: string;
}

/** An overlay, or a file or folder that is shown read-only. */
export type Mount = OverlayMount | { target: string; source: string };

/** A private copy of a project. */
export interface CopyView {
  /** Holds `tree`, and what else belongs to the copy. */
  folder: string;
  tree: string;
  /** The project's own folder. */
  original: string;
  /** With these, `tree` is shown at the path of `original`, and they are mounted in it. */
  mounts?: Mount[];
}

export interface Overlays {
  /** Whether `lower` can be mounted with its upper layers in the folder `place`. */
  workOn(lower: string, place: string): Promise<boolean>;
  /** Writes what these layers show together to the new folder `target`. */
  flatten(layers: string[], mountPoint: string, target: string): Promise<void>;
}

/** Where one command runs. All paths are absolute. */
export interface Confinement {
  cwd: string;
  /** The user's folder, as a real path. It may be a subfolder of a repository, or a linked worktree. */
  workspace: string;
  /** Without one, the command works in the workspace itself. */
  copy?: CopyView;
  /** In place, whether the workspace and its git folder are read-only. */
  readOnly: boolean;
  /**
   * Closes the network. On Linux the command gets a loopback of its own. On macOS, which cannot give it one, it may
   * connect only to these ports on the machine's.
   */
  network?: { loopbackPorts: number[] };
  /** The agent's private temporary folder, which exists and lies in `sessionRoot`. On Linux it appears as `/tmp`. */
  temp: string;
  /** For an agent's child: what it adds to the package caches is kept, and its checks see that. */
  keepsDownloads?: boolean;
  writable: string[];
  /** Paths that stay visible even under `/tmp` or in a hidden folder. */
  readable: string[];
  /** By the user's deny rules. On Linux, `covers` are mounted over all else. */
  denied?: { hidden: string[]; readOnly: string[]; covers: Mount[] };
  home: string;
  /** Hidden, but for the paths above. The sandbox keeps a few files of its own in its `sandbox` folder. */
  sessionRoot: string;
  /** The environment that the command will get. */
  env: Record<string, string>;
  /** Tells where the server's sockets and credential stores are. */
  serverEnv: Environment;
}

export interface Wrapped {
  command: string[];
  /** The whole environment, with `TMPDIR` and the caches' variables. */
  env: Record<string, string>;
  /** Stays the same for as long as a process wrapped earlier is confined exactly as a new one would be. */
  fingerprint: string;
}

export interface Sandbox {
  kind: 'bubblewrap' | 'sandbox-exec' | 'none';
  /** Why there is no sandbox, and the fix. Absent when it was switched off. */
  problem?: string;
  overlays?: Overlays;
  /** Throws where a sandbox is required and there is none. */
  wrap(command: string[], confinement: Confinement): Wrapped;
}

/** One platform's way to confine a command. */
export interface Wrapper {
  /** What goes before the command. */
  prefix: string[];
  env: Record<string, string>;
  /** Whatever the confinement depends on that `prefix` does not show. */
  identities: unknown[];
}

type Mode = 'auto' | 'require' | 'off';

interface Mechanism {
  kind: Sandbox['kind'];
  program: string;
  /** Searched before `PATH`. */
  folders: string[];
  load(): Promise<(program: string, confinement: Confinement) => Wrapper>;
  install: string;
  repair: string;
}

const MECHANISMS: Partial<Record<NodeJS.Platform, Mechanism>> = {
  linux: {
    kind: 'bubblewrap',
    program: 'bwrap',
    folders: [],
    load: async () => withBubblewrap,
    install: 'install it (apt install bubblewrap)',
    repair: 'allow it to create user namespaces, as docs/safety.md describes',
  },
  darwin: {
    kind: 'sandbox-exec',
    program: 'sandbox-exec',
    folders: ['/usr/bin'],
    load: async () => (await import('./seatbelt.ts')).loadSeatbelt(),
    install: 'run the server in a Linux machine with bubblewrap',
    repair: 'start the server outside any other sandbox',
  },
};

/** The refusal of a run that needs the sandbox which this problem stands in the way of. */
export const sandboxRefusal = (problem: string) =>
  new Refusal(
    `Nothing runs without a sandbox. ${problem} To run on the guard alone, where scripts reach your files and the ` +
      "network, set GSA_SANDBOX=auto in the server's environment.",
  );

function unconfined(mode: Mode, problem?: string): Sandbox {
  return {
    kind: 'none',
    problem,
    wrap(command, { env, temp }) {
      if (mode !== 'auto' && mode !== 'off') throw sandboxRefusal(problem ?? '');
      return { command, env: { ...env, TMPDIR: temp, TMP: temp, TEMP: temp }, fingerprint: 'none' };
    },
  };
}

/** Finds this platform's sandbox and proves that it confines. It never throws: without one, `kind` is `none`. */
export async function openSandbox(mode: Mode, env: Environment): Promise<Sandbox> {
  if (mode === 'off') return unconfined(mode);
  const mechanism = MECHANISMS[process.platform];
  if (!mechanism) return unconfined(mode, 'This platform has no sandbox: run the server on Linux, WSL 2 or macOS.');
  const { kind, install, repair } = mechanism;
  // `npm run` and `npx` put a project's own programs on PATH, and a child can write those.
  const folders = pathFolders(env.PATH ?? '/usr/bin:/bin').filter((folder) => !folder.includes('/node_modules/'));
  const program = findProgram(mechanism.program, [...mechanism.folders, ...folders]);
  if (!program) return unconfined(mode, `${kind} was not found: ${install}.`);
  const wrapper = await mechanism.load().catch(messageOf);
  if (typeof wrapper === 'string') return unconfined(mode, `${kind} was not set up (${wrapper}): restart the server.`);

  const wrap: Sandbox['wrap'] = (command, confinement) => {
    const { prefix, env, identities } = wrapper(program, confinement);
    const added = Object.entries(env).filter(([name, value]) => confinement.env[name] !== value);
    const fingerprint = shortHash(JSON.stringify([prefix, added, identities]), 32);
    return { command: [...prefix, ...command], env, fingerprint };
  };
  const reason = await probe(wrap);
  if (reason) return unconfined(mode, `${kind} does not work here (${reason}): ${repair}.`);
  return { kind, wrap, overlays: kind === 'bubblewrap' ? overlaysWith(program) : undefined };
}

/** Opens the sandbox on first use. One that works is kept. After a failure, the next caller tries again. */
export function sandboxOpener(mode: Mode, env: Environment): () => Promise<Sandbox> {
  let opening: Promise<Sandbox> | undefined;
  return () => {
    opening ??= openSandbox(mode, env).then((sandbox) => {
      if (sandbox.problem) opening = undefined;
      return sandbox;
    });
    return opening;
  };
}
