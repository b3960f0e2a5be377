import { expect, test } from 'vitest';
import { overlaysInTheWay } from '../../src/changes/copy/overlays.ts';
import { scratch } from '../support/scratch.ts';

test('an overlay gives way to the make rule or the tool that removes it, and to no other', () => {
  const folder = scratch({
    Makefile:
      'OUT := target\r\ntest:\r\n\tnpm test\r\nfresh again: clean test\r\nclean:\r\n\t@$(RM) -r a \\\r\n\t  $(OUT)\r\n\r\nreset:\r\n\trm -rf node_modules\r\n',
    'package.json': '{"scripts": {"reset": "echo", "wipe": "make reset"}}',
  });
  const overlays = ['node_modules', 'target'].map((path) => ({ path }));
  const removedBy = (command) => overlaysInTheWay(overlays, { command }, folder).map(({ path }) => path);
  expect(removedBy('make fresh')).toEqual(['target']);
  expect(removedBy('npm run wipe')).toEqual(['node_modules']);
  expect(removedBy('cargo clean && cargo test')).toEqual(['target']);
  for (const command of ['make test', 'npm run reset', 'cargo clean -p a']) expect(removedBy(command)).toEqual([]);
});
