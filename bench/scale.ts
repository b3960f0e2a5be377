import { readFileSync } from 'node:fs';
import path from 'node:path';
import { plan, withoutOverlays } from '../test/support/client.ts';
import { commitAll, git, writeFiles } from '../test/support/folders.ts';
import { atMost, type Lab, ms, type Row, sourceFiles, stopwatch, timed } from './lab.ts';

const WRITERS = 4;

/** One server's life in a project: what each operation takes, and the most memory that it held. */
async function session(lab: Lab, project: string, env: object) {
  const server = await lab.server(project, await lab.model(), env);
  const { times, once } = stopwatch();
  const task = (n: number) => {
    const mark = crypto.randomUUID();
    return { task: plan(`echo ${mark} > src/m0/f${n}.js`), verification: `grep -q ${mark} src/m0/f${n}.js` };
  };
  const change = (action: string, runs) =>
    server.call('glm_changes', { action, agent_ids: runs.map((run) => run.agent_id) });

  await once('The first run', () => server.complete('glm_delegate', task(0)));
  await once('The next run', () => server.complete('glm_delegate', task(0)));
  const tasks = Array.from({ length: WRITERS }, (_, n) => task(n));
  const { runs } = await once('Four writers at once', () => server.complete('glm_delegate_parallel', { tasks }));
  await once('Applying those', () => change('apply', runs));
  await once('Undoing one', () => change('undo', runs.slice(0, 1)));
  const peak = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, 'utf8'))?.[1]) / 1024;
  await server.close();
  return { times, peak };
}

async function atSize(lab: Lab, files: number, installed: number): Promise<Row[]> {
  const project = lab.folder(`project-${files}`);
  writeFiles(project, { ...sourceFiles(files), '.gitignore': 'node_modules\n' });
  commitAll(project);
  writeFiles(path.join(project, 'node_modules'), sourceFiles(installed));
  const checkout = await timed(() => git(project, 'worktree', 'add', '-q', '--detach', lab.folder(`plain-${files}`)));
  const root = (name: string) => ({ GSA_SESSION_ROOT: lab.folder(`${name}-${files}`) });
  const overlaid = await session(lab, project, root('overlaid'));
  const copied = await session(lab, project, { ...root('copied'), ...withoutOverlays(lab.root) });

  const size = `${files.toLocaleString('en')} files`;
  const beside = (time: number) => `${(time / checkout).toFixed(2)}x (${ms(time)})`;
  return [
    { measure: `One \`git worktree add\` of ${size}`, result: ms(checkout) },
    ...Object.entries(overlaid.times).map(([name, time]) => ({
      measure: `${name}, over that`,
      result: `${beside(time)}; without overlays, ${beside(copied.times[name])}`,
    })),
    atMost(`The server's peak memory in ${size}`, Math.max(overlaid.peak, copied.peak), 250, ' MB'),
  ];
}

/** What a project's size costs, through MCP. Linux only. */
export const scale = async (lab: Lab): Promise<Row[]> => [
  ...(await atSize(lab, 1000, 3000)),
  ...(await atSize(lab, 100_000, 30_000)),
];
