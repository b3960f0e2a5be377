// Prints each measure beside its goal. `npm run bench -- tasks start` runs only those groups.
import { cpus } from 'node:os';
import { fanOut } from './fan-out.ts';
import { list, memory, size, start } from './footprint.ts';
import { jobs } from './jobs.ts';
import { Lab } from './lab.ts';
import { operations } from './operations.ts';
import { scale } from './scale.ts';
import { step } from './step.ts';
import { tasks } from './tasks.ts';
import { writers } from './writers.ts';

const GROUPS = { jobs, tasks, writers, fanOut, step, scale, start, list, memory, size, operations };

const asked = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GROUPS);
const unknown = asked.find((name) => !(name in GROUPS));
if (unknown) throw new Error(`There is no group "${unknown}". Choose from: ${Object.keys(GROUPS).join(', ')}.`);

console.log(
  `${cpus().length} cores of ${cpus()[0].model}, ${process.platform}, Node ${process.version}. The model is scripted.\n`,
);
console.log('| Measure | Goal | Result | Met |\n|---|---|---|---|');
for (const name of asked) {
  const lab = new Lab();
  try {
    for (const { measure, goal = '', result, met } of await GROUPS[name](lab)) {
      console.log(`| ${measure} | ${goal} | ${result} | ${met === undefined ? '' : met ? 'yes' : '**no**'} |`);
    }
  } finally {
    await lab.close();
  }
}
