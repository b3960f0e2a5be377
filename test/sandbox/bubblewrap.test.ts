import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CREDENTIAL_STORES } from '../../src/common/protected-paths.ts';
import { Processes } from '../../src/process/processes.ts';
import { commitAll, git, writeFiles } from '../support/scratch.ts';
import { bundle } from './bundle.ts';
import { hasOverlays, lacks, machine, noBubblewrap, PLACES } from './machine.ts';

function replace(file, content) {
  writeFileSync(`${file}.new`, content);
  renameSync(`${file}.new`, file);
}

function start(m, script) {
  const { command, env } = m.wrap(script);
  const processes = new Processes({ owner: `sandbox${process.pid}`, folder: m.root, watchdog: ['true'], env: {} });
  onTestFinished(() => processes.close());
  const child = processes.start(command, { cwd: m.workspace, env, contained: true });
  return { child, line: async () => String((await once(child.stdout, 'data'))[0]).trim() };
}

describe.skipIf(noBubblewrap).each(PLACES)('bubblewrap, with everything under %s', (place) => {
  test('writes reach the workspace, the agent’s folders and extra folders, and nothing else', () => {
    const m = machine({ 'code/other/a': 'a', 'extra/a': '' }, place);
    const allowed = ['touch new', 'touch /tmp/new', `touch ${m.own}/new`, 'touch ~/extra/new'];
    const refused = [
      'touch ../new',
      'touch ~/new',
      'cat ../other/a',
      `touch ${m.root}/new`,
      `touch ${m.sessionRoot}/new`,
    ];
    expect(m.succeeding([...allowed, ...refused], { writable: [m.own, `${m.home}/extra`] })).toEqual(allowed);
    expect(readdirSync(m.workspace)).toEqual(['new']);
    expect(existsSync(`${m.temp}/new`)).toBe(true);
    expect(m.ok('ls $TMPDIR/new')).toBe('/tmp/new');
  });

  test('every credential store and other agents are hidden, and tool settings are not', () => {
    const stores = CREDENTIAL_STORES.map((name, index) =>
      index % 2 && !/npmrc|yarnrc|\.xml|\.properties/.test(name) ? `${name}/file` : name,
    );
    const neighbours = ['.gitconfig', '.config/pip/pip.conf', '.cargo/config.toml', 'code/.tool-versions'];
    const m = machine(
      Object.fromEntries([
        ...[...stores, '.claude.json.backup', 'keys.txt', 'notes/a', '.config/tool/a'].map((name) => [
          name,
          'token=SECRET',
        ]),
        ['.m2/settings.xml', '<password>SECRET</password>'],
        ...neighbours.map((name) => [name, '# PLAIN']),
      ]),
      place,
    );
    expect(m.run('grep -rl SECRET ~')).toMatchObject({ status: 1, stdout: '', stderr: '' });
    expect(m.ok('cd; grep -rl PLAIN').split('\n').sort()).toEqual(neighbours.sort());
  });

  test('control files cannot be changed, moved or got round, while git works', () => {
    const m = machine({ 'code/app/.mcp.json': '{}', 'code/app/.claude/a': '', 'code/app/.cursor/mcp.json': '' }, place);
    commitAll(m.workspace);
    git(m.workspace, 'config', 'core.hooksPath', 'tools/hooks');
    writeFiles(m.workspace, { 'tools/hooks/README': '' });
    const before = readdirSync(m.workspace);
    const allowed = [
      'echo a > .cursor/rules',
      'git add -A',
      'git commit -qm Change',
      'git checkout -qb topic',
      'git gc',
    ];
    const refused = [
      ...['touch .git/hooks/pre-commit', 'git config core.fsmonitor x', 'echo >> .git/config', 'ln .git/config c'],
      ...['echo > .mcp.json', 'rm .mcp.json', 'touch .claude/settings.json', 'touch tools/hooks/pre-commit'],
      ...['.git', '.git/hooks', '.claude', '.cursor', 'tools', m.workspace].map((name) => `mv -T ${name} ${name}2`),
    ];
    expect(m.succeeding([...allowed, ...refused])).toEqual(allowed);
    expect(git(m.workspace, 'log', '-1', '--format=%s')).toBe('Change\n');
    expect(readdirSync(m.workspace)).toEqual(before);
  });

  test('a subfolder can commit, but not change the rest of its repository', () => {
    const m = machine({ 'code/top': 'top' }, place);
    commitAll(`${m.home}/code`);
    const allowed = ['touch a', 'git add a', 'git commit -qm Sub', 'cat ../top'];
    expect(m.succeeding([...allowed, 'touch ../top', 'touch ../.git/hooks/x', 'git config a.b c'])).toEqual(allowed);
  });

  test('a linked worktree can commit', () => {
    const m = machine({ 'code/app/a': 'a' }, place);
    const workspace = path.join(m.home, 'code/linked');
    git(commitAll(m.workspace), 'worktree', 'add', '-q', workspace);
    git(m.workspace, 'worktree', 'add', '-q', `${m.home}/second`);
    const allowed = ['echo b > a', 'git commit -qam Linked', `cat ${m.workspace}/a`];
    const inGit = ['config', 'hooks/x', 'worktrees/linked/commondir', 'worktrees/second/HEAD'];
    const refused = [
      'echo > .git',
      `touch ${m.workspace}/a`,
      ...inGit.map((file) => `touch ${m.workspace}/.git/${file}`),
    ];
    expect(m.succeeding([...allowed, ...refused], { workspace, readable: [m.workspace] })).toEqual(allowed);
  });

  test('a read-only workspace can be read, even inside a writable folder', () => {
    const m = machine({ 'code/app/a': 'a' }, place);
    commitAll(m.workspace);
    const allowed = ['git status', 'cat a', 'touch /tmp/a', 'touch ../b'];
    const changes = { readOnly: true, writable: [`${m.home}/code`] };
    expect(m.succeeding([...allowed, 'touch a', 'git tag t', 'mv -T ../app ../old'], changes)).toEqual(allowed);
  });

  test('programs on PATH and readable paths stay usable, through links too', () => {
    const m = machine({ '.claude/local/claude': 'CLAUDE', '.claude/.credentials.json': 'SECRET' }, place);
    writeFiles(m.root, { 'tool/lib/main': '#!/bin/sh\necho tool' });
    chmodSync(`${m.root}/tool/lib/main`, 0o755);
    mkdirSync(`${m.root}/tool/bin`);
    symlinkSync('../lib/main', `${m.root}/tool/bin/tool`);
    symlinkSync('tool', `${m.root}/current`);
    const changes = {
      env: { PATH: `${m.root}/current/bin:/usr/bin:/bin` },
      readable: [`${m.home}/.claude/local/claude`],
    };
    const allowed = ['tool', 'grep CLAUDE ~/.claude/local/claude'];
    const refused = ['cat ~/.claude/.credentials.json', 'touch ~/.claude/local/claude'];
    expect(m.succeeding([...allowed, ...refused], changes)).toEqual(allowed);
    expect(m.ok('tool', changes)).toBe('tool');
  });

  test('the server’s sockets are out of reach, and one in the workspace is not', async () => {
    const m = machine({ 'sockets/a': '' }, place);
    const sockets = [`${m.home}/sockets/agent`, `${m.home}/sockets/docker`, `${m.workspace}/own`];
    for (const socket of sockets) {
      const server = createServer().listen(socket);
      onTestFinished(() => void server.close());
      await once(server, 'listening');
    }
    const connect = sockets.map((socket) => `node -e 'net.connect("${socket}", process.exit)'`);
    const readable = [`${m.home}/sockets`];
    expect(m.succeeding(connect, { readable })).toEqual(connect);
    const serverEnv = { SSH_AUTH_SOCK: sockets[0], DOCKER_HOST: `unix://${sockets[1]}` };
    expect(m.succeeding(connect, { serverEnv, readable })).toEqual([connect[2]]);
  });
});

describe.skipIf(noBubblewrap)('bubblewrap', () => {
  test('repositories side by side, and submodules, keep their control files', () => {
    const m = machine({ 'code/app/a': '', 'code/lib/b': '' });
    for (const name of ['app', 'lib']) commitAll(`${m.home}/code/${name}`);
    git(m.workspace, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', '../lib', 'sub');
    const inApp = ['touch sub/c', 'git status'];
    expect(m.succeeding([...inApp, 'echo > sub/.git', 'touch .git/modules/sub/config'])).toEqual(inApp);
    const inSubmodule = ['git add c', 'git commit -qm Sub'];
    const changes = { workspace: `${m.workspace}/sub` };
    expect(m.succeeding([...inSubmodule, 'git config a.b c'], changes)).toEqual(inSubmodule);
    const inBoth = ['git -C lib tag t'];
    expect(m.succeeding([...inBoth, 'touch lib/.git/hooks/a'], { workspace: `${m.home}/code` })).toEqual(inBoth);
  });

  test('a workspace directly under /tmp works', () => {
    const m = machine();
    const workspace = machine({}, '/tmp').root;
    expect(m.ok('touch a /tmp/b; pwd', { workspace })).toBe(workspace);
    expect(existsSync(`${workspace}/a`)).toBe(true);
  });

  test('the server’s process, /run and all capabilities are gone, and names still resolve', () => {
    const m = machine();
    expect(m.ok('ls /proc | grep -c "^[0-9]"')).toMatch(/^[1-5]$/);
    expect(m.ok('grep -E "CapEff|NoNewPrivs" /proc/self/status')).toMatch(/^CapEff:\s0+\nNoNewPrivs:\s1$/);
    expect(m.ok('find /run -type s; cat /etc/resolv.conf')).toBe(m.read('/etc/resolv.conf').trim());
    expect(m.ok('getent hosts localhost')).toContain('localhost');
  });

  test('the resolver’s settings are kept when they are a link into /run', (context) => {
    const m = machine();
    const program = bundle(
      m.root,
      `import { execFileSync } from 'node:child_process';
       import { mkdirSync, writeFileSync } from 'node:fs';
       import { openSandbox } from './sandbox/sandbox.ts';
       mkdirSync('/run/resolve');
       for (const name of ['stub.conf', 'other']) writeFileSync('/run/resolve/' + name, 'nameserver 192.0.2.1\\n');
       const confinement = JSON.parse(process.argv[2]);
       const sandbox = await openSandbox('auto', confinement.env);
       const { command, env } = sandbox.wrap(['sh', '-c', 'cat /etc/resolv.conf; ls /run/resolve'], confinement);
       execFileSync(command[0], command.slice(1), { env, stdio: 'inherit' });`,
    );
    // An outer sandbox stands for a machine with such a link.
    const outer = '--dev-bind / / --tmpfs /run --tmpfs /etc --symlink ../run/resolve/stub.conf /etc/resolv.conf'.split(
      ' ',
    );
    context.skip(
      spawnSync('bwrap', [...outer, 'bwrap', '--ro-bind', '/', '/', 'true']).status !== 0,
      'cannot be nested',
    );
    const output = execFileSync('bwrap', [...outer, process.execPath, program, JSON.stringify(m.confinement())], {
      env: { PATH: process.env.PATH },
    });
    expect(String(output)).toBe('nameserver 192.0.2.1\nstub.conf\n');
  });

  test.skipIf(lacks('unshare'))('a namespace of its own does not lift a mount', () => {
    const m = machine({ '.config/gh/hosts.yml': 'SECRET' });
    const attempts = ['umount ~/.config/gh', 'mount -o remount,bind,rw ~/.config'];
    expect(m.succeeding(attempts.flatMap((attempt) => [attempt, `unshare -Urm ${attempt}`]))).toEqual([]);
  });

  test('stores are hidden behind links and where variables have moved them', () => {
    const files = ['dotfiles/ssh/key', 'dotfiles/zshrc', 'xdg/gh/hosts.yml', 'work-claude/login', 'zsh/.zshenv'];
    const m = machine(Object.fromEntries(files.map((name) => [name, 'SECRET'])));
    symlinkSync('dotfiles/ssh', `${m.home}/.ssh`);
    symlinkSync('dotfiles/zshrc', `${m.home}/.zshrc`);
    symlinkSync('/dev/null', `${m.home}/.bash_history`);
    const at = (name) => path.join(m.home, name);
    const serverEnv = { XDG_CONFIG_HOME: at('xdg'), CLAUDE_CONFIG_DIR: at('work-claude'), ZDOTDIR: at('zsh') };
    expect(m.ok('grep -Rl SECRET ~ || echo none; echo > /dev/null', { serverEnv, readable: [m.home] })).toBe('none');
    expect(m.ok('cat zshrc; ls ssh', { workspace: at('dotfiles') })).toBe('SECRET');
  });

  test('registry settings survive without their credentials', () => {
    const m = machine({
      '.npmrc':
        'registry=https://u:SECRET@npm.example/\r\n//npm.example/:_authToken=SECRET\r\n;_auth=SECRET\r\nfund=false',
      '.gradle/gradle.properties': 'org.gradle.parallel=true\nnexusPassword=SECRET',
      '.m2/settings.xml':
        '<settings><servers><server><id>SECRET</id></server></servers><url>https://m.example</url></settings>',
    });
    expect(m.ok('cat ~/.npmrc')).toBe('registry=https://npm.example/\r\nfund=false');
    expect(m.ok('cat $GRADLE_USER_HOME/gradle.properties')).toBe('org.gradle.parallel=true');
    expect(m.ok('cat ~/.m2/settings.xml')).toBe('<settings><url>https://m.example</url></settings>');
  });

  test('what is written to a cache stays with the agent, and installed programs cannot be changed', () => {
    const caches = ['.npm/_cacache', '.cargo/registry', '.cache/pip', 'go/pkg/mod', '.m2/repository'];
    const programs = ['.npm/_npx', '.cargo/bin', '.cargo', 'go/bin', '.gradle/init.d', '.local/bin'];
    const m = machine(Object.fromEntries([...caches, ...programs].map((name) => [`${name}/a`, ''])));
    const touch = (name) => `touch ~/${name}/b`;
    const expected = hasOverlays ? caches.map(touch) : [];
    expect(m.succeeding([...caches, ...programs].map(touch))).toEqual(expected);
    m.ok('mkdir -p $npm_config_cache/_cacache/c $npm_config_cache/_npx');
    expect(m.ok('ls -d $npm_config_cache/_cacache/c', { keepsDownloads: false })).toMatch(/c$/);
    for (const cache of caches) expect(readdirSync(`${m.home}/${cache}`)).toEqual(['a']);
  });

  test.each([
    ['a .git file', 'echo "gitdir: $HOME/code/other/.git" > .git'],
    ['a .git link', 'ln -s ~/code/other/.git .git'],
    ['a control file', 'ln -s ~/.ssh/key .mcp.json'],
    ['a toolchain', 'ln -s ~/.ssh/key .venv'],
    ['a cache', 'mkdir -p $GOPATH; ln -s ~/code/other $GOPATH/pkg'],
    ['a package', 'echo {} > package.json; mkdir node_modules; ln -s ~/.ssh ~/code/other node_modules'],
    ['the private caches', 'rm -r /tmp/.tool-caches; ln -s ~/code/other/new /tmp/.tool-caches'],
  ])('a link planted as %s opens nothing for the next command', (_, plant) => {
    const m = machine({ 'code/other/a': '', '.ssh/key': 'SECRET', 'go/a': '', '.npm/_cacache/a': '' });
    commitAll(`${m.home}/code/other`);
    const changes = { env: { VIRTUAL_ENV: `${m.workspace}/.venv` } };
    m.ok(plant, changes);
    expect(m.succeeding(['touch a', 'touch ../other/.git/a', 'cat ~/.ssh/key'], changes)).toEqual(['touch a']);
    expect(readdirSync(`${m.home}/code/other`)).toEqual(['.git', 'a']);
  });

  test('a store that is replaced or created during a run stays hidden', async () => {
    const m = machine({ '.claude.json': 'old', '.cargo/credentials.toml': 'old', '.cargo/bin/a': '' });
    const { child, line } = start(
      m,
      'echo ready; read go; cat ~/.claude.json ~/.netrc ~/.aws/a ~/.cargo/credentials* 2>/dev/null || echo hidden',
    );
    await line();
    replace(`${m.home}/.claude.json`, 'SECRET');
    replace(`${m.home}/.cargo/credentials.toml`, 'SECRET');
    writeFiles(m.home, { '.cargo/credentials': 'SECRET', '.netrc': 'SECRET', '.aws/a': 'SECRET' });
    child.stdin.write('\n');
    expect(await line()).toBe('hidden');
  });

  test('the fingerprint changes only with the confinement', () => {
    const m = machine({ '.claude.json': '', '.zsh_history': '', '.npmrc': 'fund=false', '.cargo/bin/a': '' });
    commitAll(m.workspace);
    const seen = [m.wrap('true').fingerprint];
    const isNew = () => seen.push(m.wrap('false').fingerprint) && seen.at(-1) !== seen.at(-2);

    m.ok('touch a; git add a; git commit -qm a');
    for (const name of ['.claude.json', '.zsh_history', '.viminfo']) replace(`${m.home}/${name}`, 'new');
    replace(`${m.home}/.npmrc`, 'fund=false');
    writeFiles(m.home, {
      '.claude.json.lock/a': '',
      '.gsa-sessions/agents/c/a': '',
      'new/a': '',
      '.cargo/credentials.toml': '',
    });
    expect(isNew()).toBe(false);

    git(m.workspace, 'config', 'user.name', 'Someone');
    expect(isNew()).toBe(true);
    writeFiles(m.workspace, { '.mcp.json': '{}' });
    expect(isNew()).toBe(true);
    writeFiles(m.home, { '.cargo/config.toml': '' });
    expect(isNew()).toBe(true);
    replace(`${m.home}/.cargo/config.toml`, '');
    expect(isNew()).toBe(true);
  });

  test('SIGTERM reaches the command, which has time to finish', async () => {
    const m = machine();
    const { child, line } = start(
      m,
      'trap "sleep 0.1; echo clean > bye; exit" TERM; echo ready; while :; do sleep 1 & wait || :; done',
    );
    await line();
    await child.end();
    expect(m.read('code/app/bye')).toBe('clean\n');
  });

  test('a server started by one command is reached by the next, and from outside', async () => {
    const m = machine();
    const serve =
      'const s = http.createServer((_, r) => r.end("up")).listen(0, "127.0.0.1", () => console.log(s.address().port))';
    const url = `http://127.0.0.1:${await start(m, `node -e '${serve}' & read never`).line()}`;
    expect(m.ok(`node -e 'fetch("${url}").then((r) => r.text()).then(console.log)'`)).toBe('up');
    expect(await (await fetch(url)).text()).toBe('up');
  });
});

describe.skipIf(noBubblewrap || process.getuid() !== 0)('bubblewrap, from tests that run as root', () => {
  const NOBODY = 65534;
  const files = { '.ssh/key': 'SECRET', '.config/gh/a': 'SECRET', 'code/app/a': '' };
  const allowed = ['echo b > a', 'git -c safe.directory="*" commit -qam Change', 'touch /tmp/a'];
  const refused = ['cat ~/.ssh/key', 'cat ~/.config/gh/a', 'touch ../a', 'touch .git/hooks/a', 'mv -T .git old'];
  const givenAway = () => {
    const m = machine(files);
    commitAll(m.workspace);
    execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, m.root]);
    return m;
  };

  test('root works in another user’s workspace, and is confined there', () => {
    const m = givenAway();
    const env = { SUDO_UID: String(NOBODY) };
    expect(m.succeeding([...allowed, ...refused], { env })).toEqual(allowed);
  });

  test('an ordinary user is confined alike', (context) => {
    const m = givenAway();
    const program = bundle(
      m.root,
      `import { spawnSync } from 'node:child_process';
       import { openSandbox } from './sandbox/sandbox.ts';
       const [confinement, scripts] = JSON.parse(process.argv[2]);
       const sandbox = await openSandbox('auto', confinement.env);
       console.log(JSON.stringify({ kind: sandbox.kind, succeeded: scripts.filter((script) => {
         const { command, env } = sandbox.wrap(['sh', '-c', script], confinement);
         return sandbox.kind !== 'none' && spawnSync(command[0], command.slice(1), { env }).status === 0;
       }) }));`,
    );
    const asNobody = { uid: NOBODY, gid: NOBODY, env: {}, encoding: 'utf8' };
    const usable = [
      [process.execPath, '-v'],
      ['bwrap', '--ro-bind', '/', '/', 'true'],
    ];
    context.skip(
      usable.some(([name, ...args]) => spawnSync(name, args, asNobody).status !== 0),
      'not open to other users',
    );
    const input = JSON.stringify([m.confinement(), [...allowed, ...refused]]);
    expect(JSON.parse(execFileSync(process.execPath, [program, input], asNobody))).toEqual({
      kind: 'bubblewrap',
      succeeded: allowed,
    });
  });
});
