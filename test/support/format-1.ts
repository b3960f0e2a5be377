// The fixture is a project and the session root that the last release of format 1 wrote for it, driven through MCP
// with the scripted model. Each agent replaced `old` with `new` in the file that has its name. The folders were copied
// while the two `cut-off` agents were in the middle of a command. Their paths were then changed to start with /FIXTURE,
// and caches were removed, as were the conversations of all agents but `resumed`.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { shortHash } from '../../src/common/hash.ts';
import { ROOT, world } from './product.ts';

/** A `world` with the fixture's project and session root, which nothing has opened yet. */
export async function formatOneWorld() {
  const p = await world({ git: false });
  execFileSync('tar', ['-xzf', path.join(ROOT, 'test/fixtures/format-1.tar.gz'), '-C', p.root]);
  fs.renameSync(`${p.root}/project`, p.workspace);
  const relocate = (text) => text.replaceAll('/FIXTURE/project', p.workspace).replaceAll('/FIXTURE', p.root);
  for (const name of fs.readdirSync(p.sessionRoot, { recursive: true })) {
    const file = path.join(p.sessionRoot, name);
    const text = fs.lstatSync(file).isFile() ? fs.readFileSync(file, 'utf8') : '';
    if (text.includes('/FIXTURE')) fs.writeFileSync(file, relocate(text));
  }
  const workspaces = `${p.sessionRoot}/workspaces`;
  fs.renameSync(`${workspaces}/${fs.readdirSync(workspaces)[0]}`, `${workspaces}/${shortHash(p.workspace)}`);
  return p;
}
