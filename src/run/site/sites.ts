import type { Copies } from '../../changes/copy/copies.ts';
import { CopyRecorder } from '../../changes/copy/copy-recorder.ts';
import { InPlaceRecorder } from '../../changes/in-place-recorder.ts';
import type { Projects } from '../../changes/projects.ts';
import { NOTHING_RECORDED, type Recorder } from '../../changes/recorder.ts';
import { impose } from '../../changes/write.ts';
import { lazy } from '../../common/lazy.ts';
import type { Claims } from '../../store/claims.ts';
import { findDenied } from './denied.ts';
import type { Machine } from './machine.ts';
import { Site } from './site.ts';

/** For work that is thrown away. */
const unrecorded = (prepare: () => Promise<void>, copy?: Site['copy']): Recorder => ({
  recorded: NOTHING_RECORDED,
  beginTurn: () => prepare().then(() => copy?.withheld.moveOut()),
  endTurn: async () => copy?.withheld.moveBack(),
  duringCheck: (check) => check(),
});

/** Makes the places where agents work. */
export class Sites {
  constructor(
    private readonly machine: Machine,
    private readonly projects: Projects,
    private readonly copies: Copies,
    private readonly claims: Claims,
  ) {}

  /** A site on which a child can start at once. Its copy gets its files from `fill`, or from its recorder. A `purpose` names a second copy. */
  async open(agent: Site['agent'], inPlace: boolean, notBefore = Date.now(), purpose = ''): Promise<Site> {
    const sandbox = await this.machine.sandbox();
    const project = await this.projects.open(agent.workspace);
    const copy = inPlace
      ? undefined
      : await this.copies.prepare(purpose ? `${agent.id}-${purpose}` : agent.id, project, sandbox, notBefore);
    const denied = await findDenied(this.machine.settings, agent.workspace, project.root, copy);
    const routes = await this.machine.network.routes(agent, sandbox);
    return new Site(this.machine, sandbox, agent, { copy, routes, denied, purpose });
  }

  async fill({ copy }: Site, signal: AbortSignal): Promise<void> {
    if (copy) await this.copies.fill(copy, signal);
  }

  async recorder(site: Site, run: { number: number; lands: boolean }, signal: AbortSignal): Promise<Recorder> {
    const { agent, copy } = site;
    const changes = this.projects.changesOf(agent);
    const { shown } = changes.ledger;
    // In place, only a sandbox makes sure that a read-only agent changes nothing.
    if (site.readOnly && (copy || site.sandbox.kind !== 'none'))
      return unrecorded(
        lazy(() =>
          this.fill(site, signal).then(() => copy && shown && impose(changes.objects, site.workFolder, shown)),
        ),
        copy,
      );
    if (copy) return new CopyRecorder(changes, copy, run, () => this.copies.fill(copy, signal));
    return new InPlaceRecorder(
      changes,
      await this.projects.open(agent.workspace),
      this.claims,
      run.number,
      site.denied.rules,
    );
  }
}
