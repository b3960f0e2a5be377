import path from 'node:path';
import { shortHash } from '../common/hash.ts';

/** Where each thing lives in the session root. `docs/storage.md` describes the same tree. */
export class Layout {
  readonly agents: string;
  readonly claims: string;
  readonly copies: string;
  readonly emptyGit: string;
  readonly processes: string;
  readonly providers: string;
  readonly workspaces: string;
  readonly trash: string;
  readonly usage: string;
  readonly lastPrune: string;

  constructor(readonly root: string) {
    this.agents = path.join(root, 'agents');
    this.claims = path.join(root, 'claims');
    this.copies = path.join(root, 'copies');
    this.emptyGit = path.join(root, 'empty.git');
    this.processes = path.join(root, 'processes');
    this.workspaces = path.join(root, 'workspaces');
    this.providers = path.join(root, 'providers');
    this.trash = path.join(root, 'trash');
    this.usage = path.join(root, 'usage.jsonl');
    this.lastPrune = path.join(root, 'last-prune');
  }

  agent(id: string) {
    const folder = this.agents + path.sep + id;
    const inside = (name: string) => folder + path.sep + name;
    return {
      folder,
      record: inside('agent.json'),
      closed: inside('closed'),
      runs: this.runs(id),
      answers: inside('answers'),
      claudeHome: inside('claude-home'),
      shell: inside('bash'),
      network: inside('network'),
      temp: inside('tmp'),
      ledger: inside('changes.json'),
      objects: inside('changes.git'),
      base: inside('base.json'),
      remembered: inside('remembered.json'),
      team: inside('team.json'),
      left: inside('left'),
      report: inside('report.html'),
      /** Where format 1 kept the agent's copy. */
      formerWorktree: inside('worktree'),
    };
  }

  /** Apart from `agent`, which is too slow to call for each of thousands. */
  runs(agentId: string): string {
    return `${this.agents}${path.sep}${agentId}${path.sep}runs`;
  }

  run(agentId: string, number: number) {
    const stem = path.join(this.runs(agentId), String(number));
    return { record: `${stem}.json`, transcript: `${stem}.jsonl` };
  }

  workspace(workspace: string) {
    return this.workspaceFolder(shortHash(workspace));
  }

  workspaceFolder(name: string) {
    const folder = path.join(this.workspaces, name);
    return {
      handoff: path.join(folder, 'handoff.json'),
      allowedHosts: path.join(folder, 'allowed-hosts.jsonl'),
      addedHosts: path.join(folder, 'added-hosts.jsonl'),
      hostsBefore: path.join(folder, 'hosts-before'),
      snapshots: path.join(folder, 'in-place.git'),
      baselines: path.join(folder, 'baselines'),
      /** Where format 1 kept the changes of all agents. */
      formerSnapshots: path.join(folder, 'snapshots'),
    };
  }
}
