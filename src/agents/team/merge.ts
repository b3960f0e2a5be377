// Takes a team's work from its members to the workspace. A new agent, the merger, gathers it in its ledger, so that
// ordinary runs check and repair it. The members keep their own work until the whole has landed.
import { existsSync } from 'node:fs';
import type { AgentChanges } from '../../changes/agent-changes.ts';
import { linkOrCopy } from '../../changes/copy/leftovers.ts';
import { type Changeset, combine, contentsOf } from '../../changes/edits.ts';
import { holdWorkspace, move } from '../../changes/landing.ts';
import { unresolved } from '../../changes/markers.ts';
import { onDisk, statAt, toText } from '../../changes/raw-path.ts';
import { carried, moveOntoWorkspace, type Rebased, rebase, saveDropped } from '../../changes/rebase.ts';
import { logFailure } from '../../common/debug.ts';
import { Refusal } from '../../common/errors.ts';
import { oneLine } from '../../common/text.ts';
import { followUpPrompt, repairPrompt } from '../../run/prompts.ts';
import { errorOf } from '../../run/state.ts';
import { conflictNotice } from '../../run/verdict/conflicts.ts';
import { REDACTED } from '../../secrets/redactor.ts';
import type { Release } from '../../store/claims.ts';
import type { AgentRecord, RunRecord } from '../../store/records.ts';
import type { TeamRecord } from '../../store/team.ts';
import type { Uses } from '../parts.ts';
import { reserveAgent } from '../spare.ts';
import { allChecks, labelOf, mergerPrompt } from './prompts.ts';

export type MergeParts = Uses<
  'settings' | 'store' | 'claims' | 'secrets' | 'trash' | 'projects' | 'runner' | 'recovery'
>;

/** The user may edit the same lines again while a conflict with them is being resolved. */
const MOST_LANDINGS = 3;

interface Member {
  agent: AgentRecord;
  run: RunRecord;
  command: string;
}

export class TeamMerge implements Disposable {
  /** The claims on the members and the merger, which keep others from changing their work meanwhile. */
  readonly #held = new Map<string, Release>();

  constructor(
    private readonly parts: MergeParts,
    private team: TeamRecord,
  ) {}

  /** `commands` has each member's verification as it was given. Throws if the merge stops short. */
  async run(commands: Map<string, string>): Promise<Partial<TeamRecord>> {
    const { store, claims, projects, trash } = this.parts;
    const members = await this.#verifiedMembers(commands);
    const [first] = members;
    if (!first) throw new Refusal('No task was completed.');
    if (members.every(({ agent }) => store.ledger(agent.id).waiting.length === 0)) return { state: 'completed' };

    const { id, release } = reserveAgent(claims);
    this.#held.set(id, release);
    const title = oneLine(`Merge the work of ${members.map(({ agent }) => labelOf(agent)).join(', ')}`, 80);
    const merger = { ...first.agent, id, name: 'merge', title, createdAt: Date.now(), runs: 0 };
    try {
      for (const member of members) await this.#gather(projects.changesOf(merger), member);
      return await this.#checkAndLand(merger, members);
    } finally {
      if (!store.findAgent(id)) trash.add(store.layout.agent(id).folder);
    }
  }

  [Symbol.dispose](): void {
    for (const release of this.#held.values()) release();
  }

  #update(change: Partial<TeamRecord>): void {
    this.team = { ...this.team, ...change };
    this.parts.store.saveTeam(this.team);
  }

  #note(...notes: (string | undefined | false)[]): void {
    this.#update({ notes: [...this.team.notes, ...notes.flatMap((note) => note || [])] });
  }

  /** Waits for every member, also for a follow-up that the parent gives one meanwhile. */
  async #verifiedMembers(commands: Map<string, string>): Promise<Member[]> {
    const { store, runner, recovery } = this.parts;
    const live = () => [...commands.keys()].flatMap((id) => runner.live.get(id)?.done ?? []);
    while (live().length > 0) await Promise.all(live());

    const members: Member[] = [];
    const leftOut = [...this.team.leftOut];
    for (const [id, given] of commands) {
      const held = await recovery.holdIdleAgent(id).catch(logFailure(`holding ${id}`));
      const agent = store.agent(id);
      const run = store.run({ agentId: id, number: agent.runs });
      const state = store.isClosed(id) ? 'cancelled' : run.state;
      if (held && state === 'completed') {
        this.#held.set(id, held.release);
        members.push({ agent, run, command: run.command.includes(REDACTED) ? given : run.command });
      } else {
        held?.release();
        leftOut.push(`${labelOf(agent)}: ${held ? state : 'busy'}`);
      }
    }
    this.#update({ leftOut, included: members.map(({ run }) => ({ agentId: run.agentId, number: run.number })) });
    return members;
  }

  /** Lends a held agent to one run, and takes it back. */
  async #runAgent(agent: AgentRecord, task: Pick<Member, 'run' | 'command'>, prompt: string, standingAnswer?: string) {
    const { secrets, runner, recovery } = this.parts;
    const redactor = await secrets.forWorkspace(agent.workspace);
    this.#update({ runs: [...this.team.runs, `${agent.id}-${agent.runs + 1}`] });
    const release = this.#held.get(agent.id) ?? (() => {});
    this.#held.delete(agent.id);
    const { editsChecks } = task.run;
    const assignment = { prompt, command: task.command, editsChecks, redactor, standingAnswer };
    const run = runner.start(agent, release, { ...assignment, inTeam: true, askedAt: Date.now() });
    await run.done;
    const held = await recovery.holdIdleAgent(agent.id);
    this.#held.set(agent.id, held.release);
    if (held.agent.runs !== run.record.number) throw new Refusal(`${labelOf(agent)} got other work during the merge.`);
    return run.record;
  }

  /** Puts a member's work on top of what is gathered. */
  async #gather(gathered: AgentChanges, member: Member): Promise<void> {
    const changes = this.parts.projects.changesOf(member.agent);
    const own = changes.ledger.waiting;
    const marked = await unresolved(changes.objects, own);
    if (marked.length > 0) throw new Refusal(`${labelOf(member.agent)} has conflict markers in ${marked[0]}.`);
    const beneath = combine(gathered.ledger.waiting);
    await changes.objects.copyFrom(gathered.objects, contentsOf([beneath]));
    const rebased = await rebase(changes, beneath);
    const joined = combine([beneath, rebased]);
    const works = rebased.conflicts.length > 0 ? await this.#handBack(member, joined, rebased) : undefined;
    // The resolution is a step of its own, so that an edit to another task's new test shows.
    const resolution = combine(works?.filter((work) => !work.isCarried) ?? []);
    await gathered.objects.copyFrom(changes.objects, contentsOf([rebased, resolution]));

    const taken = gathered.ledger.waiting.flatMap((work) => work.large);
    const large = new Set<string>();
    for (const work of works ?? own) {
      const folder = changes.left(work.run, 'large');
      for (const file of work.large.filter((each) => statAt(folder, each))) {
        if (taken.includes(file)) throw new Refusal(`Two tasks made ${toText(file)}, which is too large to merge.`);
        linkOrCopy(onDisk(folder, file), gathered.left(1, 'large'), file);
        large.add(file);
      }
      const bundles = changes.left(work.run, 'commits');
      if (existsSync(bundles))
        this.#note(`The commits of ${labelOf(member.agent)} do not land, only their files. They are in ${bundles}`);
    }
    const steps = [carried(1, rebased, { large: [...large] }), carried(1, resolution)];
    gathered.update(({ waiting }) => ({ waiting: [...waiting, ...steps] }));
  }

  /** Has a member resolve its conflicts. Gives the team's work so far, and leaves the member with its own again. */
  async #handBack(member: Member, joined: Changeset, { marked, dropped }: Rebased) {
    const { agent } = member;
    const changes = this.parts.projects.changesOf(agent);
    const own = changes.ledger.waiting;
    this.#note(await saveDropped(changes, dropped, agent.runs + 1));
    const included = this.team.included.map((key) =>
      key.agentId === agent.id ? { ...key, number: agent.runs + 1 } : key,
    );
    this.#update({ included, setAside: { agentId: agent.id, waiting: own } });
    const unmerged = own.map((work) => ({ ...work, edits: [], folders: [] }));
    changes.update(() => ({ waiting: [...unmerged, carried(agent.runs + 1, joined, { marked })] }));

    const notice = await conflictNotice(changes, dropped, await this.parts.secrets.forWorkspace(agent.workspace));
    const run = await this.#runAgent(agent, member, followUpPrompt(notice || 'Check your work on the merged files.'));
    const { waiting } = changes.ledger;
    changes.update(() => ({ waiting: own }));
    this.#update({ setAside: undefined });
    // A check that fails here may pass on the whole, where it is judged again.
    if (!run.state.startsWith('completed') || (await unresolved(changes.objects, waiting)).length > 0) {
      const files = oneLine([...marked, ...dropped].map(({ path }) => toText(path)).join(', '), 200);
      const cause = run.state === 'failed' ? ` ${run.error}` : run.state === 'cancelled' ? ' It was cancelled.' : '';
      throw new Refusal(`${labelOf(agent)} did not resolve its conflict in ${files}.${cause}`);
    }
    return waiting;
  }

  async #checkAndLand(merger: AgentRecord, members: Member[]): Promise<Partial<TeamRecord>> {
    const { store, claims, projects, secrets, settings } = this.parts;
    const changes = projects.changesOf(merger);
    const command = allChecks(members.map((member) => member.command));
    const task = { command, run: (members.find(({ run }) => run.editsChecks) ?? (members[0] as Member)).run };
    const next = (prompt: string) => this.#runAgent(store.agent(merger.id), task, followUpPrompt(prompt));
    this.#update({ merger: merger.id });

    let run = await this.#runAgent(merger, task, mergerPrompt(members), '');
    if (run.state === 'completed_unverified' && run.verification?.passed === false && settings.repairRounds > 0)
      run = await next(repairPrompt(command, { ...run.verification, tests: undefined }, run.error));
    for (let landings = 1; run.state === 'completed'; landings++) {
      const cancelled = members.find(({ agent }) => store.isClosed(agent.id));
      if (cancelled) throw new Refusal(`${labelOf(cancelled.agent)} was cancelled during the merge.`);
      {
        using _ = await holdWorkspace(claims, merger);
        const outcome = await move(changes, 'apply', run.number);
        if (outcome.ok)
          return { state: 'completed', files: outcome.files, notes: [...this.team.notes, ...outcome.notes] };
        if (landings === MOST_LANDINGS)
          throw new Refusal(`The workspace keeps changing in ${oneLine(outcome.conflicts.join(', '), 200)}.`);
      }
      const { dropped, note } = await moveOntoWorkspace(changes, run.number + 1);
      this.#note(note);
      run = await next(await conflictNotice(changes, dropped, await secrets.forWorkspace(merger.workspace)));
    }
    if (run.state === 'completed_unverified') return { state: run.state, error: run.error };
    throw new Refusal(errorOf(run) ?? 'The merge was cancelled.');
  }
}
