// Bundles the package, so that it starts quickly and installs with no dependencies.
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';

/** Ajv is slow to load. The MCP SDK makes a validator with it, but uses that only in `elicitInput`, which we never call. */
const withoutAjv = {
  name: 'without-ajv',
  setup: ({ onLoad }) =>
    onLoad({ filter: /shimsNode\.mjs$/ }, () => ({
      contents: "export class DefaultJsonSchemaValidator {}; export { default as process } from 'node:process';",
    })),
};

/** The SDK builds some 200 schemas as it loads, of which a server uses few. Marked as pure, the others are left out. */
const withoutUnusedSchemas = {
  name: 'without-unused-schemas',
  setup: ({ onLoad }) =>
    onLoad({ filter: /@modelcontextprotocol\/core\/.*\.mjs$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace(
        /^(const \w+Schema) = (.*?);$(?!\n[\t})\]])/gms,
        '$1 = /* @__PURE__ */ (() => $2)();',
      ),
    })),
};

await rm('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { main: 'src/main.ts', hook: 'src/cli/hook.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  minify: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  metafile: true,
  plugins: [withoutAjv, withoutUnusedSchemas],
  // The CommonJS libraries in the bundle load Node's own modules with `require`.
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url),__filename=import.meta.url;",
  },
});

// It starts in every sandbox, alone in its folder, and Node loads CommonJS sooner than a module.
await build({
  entryPoints: ['src/network/forwarder.ts'],
  outfile: 'dist/forwarder.cjs',
  bundle: true,
  minify: true,
  platform: 'node',
  target: 'node20',
});

const libraries = new Set(
  Object.keys(metafile.inputs).flatMap((file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []),
);
const notices = [...libraries].sort().map(async (folder) => {
  const { name, version, license } = JSON.parse(await readFile(`${folder}/package.json`, 'utf8'));
  const file = (await readdir(folder)).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version} (${license})\n\n${file ? await readFile(`${folder}/${file}`, 'utf8') : ''}`;
});
await writeFile('dist/THIRD-PARTY-LICENSES.txt', (await Promise.all(notices)).join(`\n${'-'.repeat(80)}\n`));
