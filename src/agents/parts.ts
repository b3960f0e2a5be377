import { Copies } from '../changes/copy/copies.ts';
import { Projects } from '../changes/projects.ts';
import { Children } from '../run/children.ts';
import type { SupervisorParts } from '../run/permissions/supervisor.ts';
import { Runner } from '../run/runner.ts';
import { openMachine } from '../run/site/machine.ts';
import { Sites } from '../run/site/sites.ts';
import { Baselines } from '../run/verdict/baselines.ts';
import { Secrets } from '../secrets/redactor.ts';
import type { Settings } from '../settings/settings.ts';
import { Claims } from '../store/claims.ts';
import { Layout } from '../store/layout.ts';
import { Store } from '../store/store.ts';
import { Trash } from '../store/trash.ts';
import { LIMITS } from './limits.ts';
import { Recovery } from './recovery.ts';
import { Spare } from './spare.ts';

export interface Options {
  /** The command that runs this program. */
  self: string[];
  host?: SupervisorParts['host'];
  /** Whether to keep a child started for the next task. Worth it only in a process that serves many. */
  keepSpare?: boolean;
  /** Whether it drives a run for a person who has walked away, and whose answers may be long in coming. */
  isDetached?: boolean;
}

/** The parts that an operation names as the ones it uses. */
export type Uses<Name extends keyof ReturnType<typeof assemble>> = Pick<ReturnType<typeof assemble>, Name>;

/** Builds one process's parts. Nothing is started or written until it is used. */
export function assemble(settings: Settings, { self, host = () => ({}), keepSpare, isDetached = false }: Options) {
  const layout = new Layout(settings.sessionRoot);
  const store = new Store(layout);
  const claims = new Claims(layout.claims);
  const trash = new Trash(layout.trash);
  const secrets = new Secrets(settings);
  const machine = openMachine(settings, layout, claims.self, self);
  const projects = new Projects(settings, store);
  const copies = new Copies(store, settings.home, claims, trash);
  const sites = new Sites(machine, projects, copies, claims);
  const idleLimits = { idleTimeoutMs: settings.idleTimeoutMs, mostIdle: LIMITS.idleChildren };
  const children = new Children(store, idleLimits, (agentId) => copies.releaseIfIdle(agentId));
  const baselines = new Baselines({ machine, claims }, sites);
  const runner = new Runner(
    { machine, secrets, host, isDetached, store, claims, sites, children, baselines },
    projects,
  );
  const recovery = new Recovery({ store, claims, trash, projects, copies, runner });
  const spare = keepSpare ? new Spare({ machine, claims, trash, sites, copies, children }) : undefined;
  /** The merges of teams that this process drives. */
  const merges = new Set<Promise<unknown>>();
  return {
    merges,
    settings,
    store,
    claims,
    trash,
    secrets,
    machine,
    projects,
    copies,
    children,
    runner,
    recovery,
    spare,
  };
}
