// No connection is made here, and no name is looked up.
import { expect, test } from 'vitest';
import { Policy } from '../../src/network/policy.ts';

function policyWith({ known = {}, answer = async (_host) => false, address = '192.0.2.1', holdMs = 60_000 } = {}) {
  const seen = { asked: [], refused: [], resolved: [] };
  const policy = new Policy(
    { user: [], remembered: [], project: [], ...known },
    {
      defaults: async () => ['default.test:443'],
      ask(host) {
        seen.asked.push(host);
        return answer(host);
      },
      onRefused: (host) => seen.refused.push(host),
      async resolve(name) {
        seen.resolved.push(name);
        return [{ address, family: address.includes(':') ? 6 : 4 }];
      },
      holdMs,
    },
  );
  const admitted = async (hosts, isDownload = false) => {
    const admissions = await Promise.all(hosts.map((host) => policy.admit(host, isDownload)));
    return hosts.filter((_, index) => admissions[index]);
  };
  return { policy, seen, admitted };
}

test('known hosts pass unasked, and a refused name is asked about once and never looked up', async () => {
  const { seen, admitted } = policyWith({
    known: { user: ['u.test'], remembered: ['r.test:443'], project: ['p.test:443'] },
  });
  const known = ['u.test:22', 'r.test:443', 'p.test:443', 'default.test:443'];
  expect(await admitted([...known, 'x.test:443', 'x.test:443', 'p.test:22'])).toEqual(known);
  expect(await admitted(['x.test:443'])).toEqual([]);
  expect(seen.asked).toEqual(['x.test:443', 'p.test:22']);
  expect(seen.resolved).not.toContain('x.test');
});

test.each(['127.0.0.1', '::1', '::ffff:127.0.0.1', '0.0.0.0', '169.254.169.254', 'fe80::1', 'fd00:ec2::254'])(
  'a name that leads to %s opens only if the user named it',
  async (address) => {
    const { admitted } = policyWith({
      known: { user: ['u.test'], project: ['p.test:80'] },
      answer: async () => true,
      address,
    });
    expect(await admitted(['u.test:80', 'p.test:80', 'allowed.test:80'])).toEqual(['u.test:80']);
  },
);

test("a project's registry on loopback serves only downloads, and a metadata address nothing", async () => {
  const project = ['localhost:4873', '169.254.169.254:80'];
  const { seen, admitted } = policyWith({ known: { project } });
  expect(await admitted(project, true)).toEqual(['localhost:4873']);
  expect(await admitted(project)).toEqual([]);
  expect(seen.asked).toEqual(['localhost:4873']);
});

test('after one wait in vain nothing waits, and a late verdict still counts', async () => {
  const answers = {};
  const answer = (host) => new Promise((resolve) => Object.assign(answers, { [host]: resolve }));
  const { policy, admitted } = policyWith({ answer, holdMs: 1 });
  expect(await admitted(['a.test:443'])).toEqual([]);
  expect(await admitted(['b.test:443'])).toEqual([]);
  answers['a.test:443'](true);
  await expect.poll(() => policy.unanswered).toEqual(['b.test:443']);
  expect(await admitted(['a.test:443', 'b.test:443'])).toEqual(['a.test:443']);
});

test('a run asks about ten hosts at most', async () => {
  const { seen, admitted } = policyWith();
  await admitted(Array.from({ length: 30 }, (_, index) => `h${index}.test:443`));
  expect({ asked: seen.asked.length, refused: seen.refused.length }).toEqual({ asked: 10, refused: 30 });
});
