import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { execa } from 'execa';
import { writeFiles } from '../test/support/folders.ts';

/** An npm registry on loopback with one package. `versions` maps each version to its `index.js`. */
export async function startRegistry(folder: string, name: string, versions: Record<string, string>) {
  const bodies = new Map<string, string | Buffer>();
  const server = createServer((request, response) => {
    const body = bodies.get(request.url);
    response.writeHead(body ? 200 : 404).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;

  const listed = {};
  for (const [version, code] of Object.entries(versions)) {
    writeFiles(folder, { 'package/package.json': JSON.stringify({ name, version }), 'package/index.js': code });
    await execa('tar', ['czf', 'package.tgz', 'package'], { cwd: folder });
    const file = `/${name}/-/${name}-${version}.tgz`;
    bodies.set(file, readFileSync(`${folder}/package.tgz`));
    listed[version] = { name, version, dist: { tarball: url + file } };
  }
  const latest = Object.keys(versions).at(-1);
  bodies.set(`/${name}`, JSON.stringify({ name, versions: listed, 'dist-tags': { latest } }));
  return { url, close: () => server.close() };
}
