import { sandboxProblem } from './client.ts';

/** Lists the tests that this machine could not run, such as those that need bubblewrap or a toolchain. */
export default class SkippedReporter {
  onTestRunEnd(modules) {
    if (sandboxProblem) console.log(`\nThe tests ran without a sandbox, with GSA_SANDBOX=auto. ${sandboxProblem}`);
    const skipped = modules.flatMap((module) => [...module.children.allTests('skipped')]);
    if (skipped.length === 0 || process.argv.includes('-t')) return;
    console.log(`\nSkipped on this machine:\n${skipped.map((test) => `  ${test.fullName}`).join('\n')}`);
  }
}
