import path from 'node:path';
import { plan } from '../test/support/client.ts';
import { commitAll, git, writeFiles } from '../test/support/folders.ts';
import { type Lab, median, type Row, ratio, settle, sourceFiles, timed } from './lab.ts';

const [WRITERS, FILES, INSTALLED, ROUNDS] = [8, 10_000, 30_000, 3];

/** Each round has a new server and session root, so no copy or snapshot is there to reuse. */
export async function writers(lab: Lab): Promise<Row[]> {
  const project = lab.folder('project');
  writeFiles(project, { ...sourceFiles(FILES), '.gitignore': 'node_modules\n' });
  commitAll(project);
  writeFiles(path.join(project, 'node_modules'), sourceFiles(INSTALLED));
  const url = await lab.model();
  const tasks = Array.from({ length: WRITERS }, (_, n) => ({
    task: plan(`echo ${n} > out${n}`),
    verification: 'true',
  }));

  const [ours, plain]: number[][] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const server = await lab.server(project, url, { GSA_SESSION_ROOT: lab.folder(`sessions-${round}`) });
    await settle();
    ours.push(await timed(() => server.complete('glm_delegate_parallel', { tasks })));
    await settle();
    const add = (n: number) => git(project, 'worktree', 'add', '-q', '--detach', lab.folder(`plain-${round}-${n}`));
    plain.push(await timed(() => tasks.map((_, n) => add(n))));
  }
  const measure = 'Eight writers in 10,000 files with 30,000 installed, over eight `git worktree add`';
  return [ratio(measure, median(ours), median(plain), 1)];
}
