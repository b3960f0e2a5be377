import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { relocateCommand, relocateText } from '../../src/common/relocate.ts';
import { scratch } from '../support/scratch.ts';

test.each(['copy', "the copy's"])('every spelling of the original leads to %s, and its neighbours stay', (name) => {
  const home = scratch({
    'my app/sub/f': 'original',
    [`${name}/sub/f`]: 'copy',
    'my app 2/sub/f': 'neighbour',
    'my/x': '',
  });
  symlinkSync('my app', path.join(home, 'link'));
  symlinkSync('my app/sub', path.join(home, 'deep'));
  const move = { from: path.join(home, 'my app'), to: path.join(home, name), home };
  const output = (command) =>
    execFileSync('bash', ['--norc', '-c', relocateCommand(command, move)], { env: { HOME: home }, encoding: 'utf8' });

  const spellings = [
    `cd "${home}/my app" && cat sub/f`,
    `cat '${home}/my app/sub/f'`,
    'cd ~/my\\ app/; cat sub/f',
    'cat ~/"my app"/sub/f',
    'cat "$HOME/my app/sub/f"',
    'cat "$HOME"/link/sub/f',
    'D=${HOME}/link; cat "$D/sub/f"',
    `(cd ${home}/deep)&&cat ${home}/deep/f`,
    'true "it\'s"\ncat <~/link/sub/f',
  ];
  expect(spellings.map(output)).toEqual(spellings.map(() => 'copy'));
  expect(output('cat "$HOME/my app 2/sub/f"')).toBe('neighbour');
  const untouched = 'curl http://localhost:1/a 2>/dev/null | sed s/a/b/ && /bin/true ~/my';
  expect(relocateCommand(untouched, move)).toBe(untouched);
});

test('a message names the copy in place of the workspace, but not in place of a longer name', () => {
  expect(
    relocateText('See /p/app/a.js, /p/app. Not /p/app2, /p/app.bak or /x/p/app.', { from: '/p/app', to: '/c' }),
  ).toBe('See /c/a.js, /c. Not /p/app2, /p/app.bak or /x/p/app.');
});
