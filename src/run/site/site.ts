import path from 'node:path';
import type { Copy } from '../../changes/copy/copy.ts';
import { overlaysInTheWay } from '../../changes/copy/overlays.ts';
import { toText } from '../../changes/raw-path.ts';
import { logFailure } from '../../common/debug.ts';
import { relocateCommand, relocateText } from '../../common/relocate.ts';
import { denialOf } from '../../guard/denials.ts';
import type { Scope } from '../../guard/judge.ts';
import type { ProcessTree } from '../../process/processes.ts';
import type { Sandbox, Wrapped } from '../../sandbox/sandbox.ts';
import { makeFolder } from '../../store/files.ts';
import type { AgentRecord } from '../../store/records.ts';
import { isReadOnly } from '../profiles.ts';
import type { Run } from '../run.ts';
import { type Denied, deniedInSandbox, NOTHING_DENIED } from './denied.ts';
import { instructionsAt } from './instructions.ts';
import type { Machine } from './machine.ts';
import type { Ask, Routes } from './network.ts';

interface SiteOptions {
  copy?: Copy;
  routes?: Routes;
  denied?: Denied;
  /** Gives a site beside the child's a temporary folder of its own. */
  purpose?: string;
}

interface ConfineOptions {
  writable?: string[];
  readable?: string[];
  /** For a check: the folder for what it writes to overlays. */
  scratch?: string;
  /** What will run makes no connection. */
  isOffline?: boolean;
  /** For the child: what it adds to the package caches is kept. */
  keepsDownloads?: boolean;
}

/** Where an agent's commands run, a private copy or the workspace itself, and what they may touch there. */
export class Site {
  /** The workspace, as the agent sees it. */
  readonly cwd: string;
  readonly folders: ReturnType<Machine['layout']['agent']>;
  readonly readOnly: boolean;
  readonly copy?: Copy;
  readonly routes?: Routes;
  readonly denied: Denied;
  /** The files that Edit and Write have changed here, which no command will change again in the workspace. */
  readonly handEdited = new Set<string>();
  #instructions?: ReturnType<typeof instructionsAt>;
  #unmounting: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly machine: Machine,
    readonly sandbox: Sandbox,
    readonly agent: Pick<AgentRecord, 'id' | 'workspace' | 'profile'>,
    { copy, routes, denied = NOTHING_DENIED, purpose }: SiteOptions = {},
  ) {
    this.copy = copy;
    this.routes = routes;
    this.denied = denied;
    this.cwd = copy ? path.join(copy.root, toText(copy.project.prefix)) : agent.workspace;
    const folders = machine.layout.agent(agent.id);
    this.folders = purpose ? { ...folders, temp: `${folders.temp}-${purpose}` } : folders;
    this.readOnly = isReadOnly(machine.settings, agent.profile);
  }

  /** The workspace's files as the agent has them, on this process's disk. */
  get workFolder(): string {
    return this.copy?.workFolder ?? this.cwd;
  }

  /** The project's instructions for agents, read on first use. */
  get instructions() {
    this.#instructions ??= instructionsAt(this);
    return this.#instructions;
  }

  /** What the guard judges calls against. */
  get scope(): Scope {
    const { home, sessionRoot, writable, readable, allowShell } = this.machine.settings;
    const { copy } = this;
    const temp = this.sandbox.kind === 'bubblewrap' ? '/tmp' : this.folders.temp;
    return {
      workspace: this.cwd,
      home,
      sessionRoot,
      scratch: [temp, ...writable],
      // Claude Code saves long command output for the model to read.
      readable: [
        path.join(this.folders.claudeHome, 'projects'),
        ...readable,
        ...(copy ? [copy.root, copy.project.root] : []),
      ],
      locate: copy && ((file) => copy.locate(file)),
      readOnly: this.readOnly,
      shell: allowShell,
      env: { ...this.#env, HOME: home, TMPDIR: temp },
    };
  }

  /** Why the user's deny rules forbid a call, if they do. */
  denialOf(call: { tool: string; input: unknown }, scope = this.scope): string | undefined {
    return denialOf(call, scope, this.denied.rules, (file) => this.delocalise(file));
  }

  /** Points the project's absolute path, in a message from the parent, at this site. */
  localise(text: string): string {
    return this.#move ? relocateText(text, this.#move) : text;
  }

  localiseCommand(command: string): string {
    return this.#move ? relocateCommand(command, { ...this.#move, home: this.machine.settings.home }) : command;
  }

  /** The reverse of `localise`, for what the parent reads. */
  delocalise(text: string): string {
    return this.#move ? text.replaceAll(this.#move.to, () => this.#move?.from ?? '') : text;
  }

  /** Turns overlays that are in a command's way into real folders. True if it did. */
  async clearWay(evidence: { command?: string; output?: string }): Promise<boolean> {
    const { copy, sandbox } = this;
    const cleared = this.#unmounting.then(async () => {
      if (!copy || !sandbox.overlays) return false;
      const blocking = overlaysInTheWay(copy.state.overlays, evidence, this.workFolder);
      for (const overlay of blocking) await copy.unmount(overlay, sandbox.overlays).catch(logFailure('unmounting'));
      return blocking.some((overlay) => !copy.state.overlays.includes(overlay));
    });
    this.#unmounting = cleared;
    return cleared;
  }

  /** Starts a command here, in a sandbox from `confine`. */
  start(command: string[], { command: prefix, env }: Wrapped): ProcessTree {
    const contained = this.sandbox.kind === 'bubblewrap';
    return this.machine.processes.start([...prefix, ...command], { cwd: this.workFolder, env, contained });
  }

  /** Connects all of the agent's sandboxes, at this site or another, for the length of a run. */
  attend(run: Run, ask: Ask): Disposable | undefined {
    return this.routes && this.machine.network.attend(this.routes, run, ask, this.workFolder);
  }

  /** The sandbox for this site as it is now. */
  confine(
    { writable = [], readable = [], scratch, isOffline, keepsDownloads }: ConfineOptions,
    isChild = false,
  ): Wrapped {
    const { settings } = this.machine;
    for (const folder of [this.folders.temp, ...writable]) makeFolder(folder);
    const closed = this.routes && this.machine.network.equip(this.routes, this.#env);
    const prefix = isOffline ? [] : (closed?.prefix ?? []);
    const wrapped = this.sandbox.wrap(prefix, {
      cwd: this.cwd,
      workspace: this.agent.workspace,
      copy: this.copy?.view(scratch),
      readOnly: this.readOnly,
      network: closed?.network,
      temp: this.folders.temp,
      keepsDownloads,
      writable: [...writable, ...settings.writable],
      readable: [...readable, ...settings.readable, ...(closed?.readable ?? [])],
      denied: deniedInSandbox(this, isChild),
      home: settings.home,
      sessionRoot: settings.sessionRoot,
      env: closed?.env ?? this.#env,
      serverEnv: settings.env,
    });
    return { ...wrapped, fingerprint: [wrapped.fingerprint, ...prefix, closed?.network.loopbackPorts].join() };
  }

  /** For a clone, whose path differs from the project's. */
  get #move(): { from: string; to: string } | undefined {
    const { copy } = this;
    return copy && copy.root !== copy.project.root ? { from: copy.project.root, to: copy.root } : undefined;
  }

  /** An activated Python environment, say, names the project in `PATH` and `VIRTUAL_ENV`. */
  get #env(): Record<string, string> {
    const env = Object.fromEntries(
      Object.entries(this.machine.environment).map(([name, value]) => [name, this.localise(value)]),
    );
    for (const [name, value] of Object.entries(this.copy?.env ?? {}))
      env[name] = [value, env[name]].filter(Boolean).join(':');
    return env;
  }
}
