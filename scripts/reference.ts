// Writes docs/tools.md and docs/settings.md from the schemas. With --check it only fails if they are out of date.
import { readFileSync, writeFileSync } from 'node:fs';
import { LIMITS } from '../src/agents/limits.ts';
import { PROMPTS } from '../src/mcp/prompts.ts';
import { describeTool } from '../src/mcp/tool.ts';
import { TOOLS } from '../src/mcp/tools/index.ts';
import { VARIABLES } from '../src/settings/schema.ts';

const code = (text: string) => `\`${text}\``;
const table = (head: string[], rows: string[][]) =>
  [head, head.map(() => '---'), ...rows]
    .map((row) => `| ${row.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');

function typeOf(schema): string {
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (schema.type === 'array') return `list of ${typeOf(schema.items)}`;
  if (schema.type !== 'object') return schema.type;
  return code(
    `{${Object.keys(schema.properties)
      .map((name) => (schema.required.includes(name) ? name : `${name}?`))
      .join(', ')}}`,
  );
}

const tools = TOOLS.map(describeTool).map(({ name, description, inputSchema: { properties, required = [] } }) => {
  const rows = Object.entries(properties).map(([argument, schema]) => [
    code(argument),
    typeOf(schema),
    required.includes(argument) ? 'yes' : '',
    schema.description ?? '',
  ]);
  return `### ${code(name)}\n\n${description}\n\n${table(['Argument', 'Type', 'Required', 'Meaning'], rows)}`;
});

const count = (limit: number) => limit.toLocaleString('en');

const SECTIONS = {
  'docs/tools.md': {
    tools: tools.join('\n\n'),
    prompts: table(
      ['Prompt', 'Arguments', 'Purpose'],
      PROMPTS.map((prompt) => [
        code(prompt.name),
        prompt.arguments.map(({ name }) => code(name)).join(', '),
        prompt.description,
      ]),
    ),
    limits: table(
      ['What', 'Limit', 'Past it'],
      [
        ['A task with its context, or a message', `${count(LIMITS.task)} characters`, 'refused'],
        ['A verification command', `${count(LIMITS.verification)} characters`, 'refused'],
        ['`files`', count(LIMITS.files), 'refused'],
        [
          'A path or a revision',
          `${count(LIMITS.path.characters)} characters, ${LIMITS.path.depth} folders deep`,
          'refused',
        ],
        ['Tasks or ids in one call', count(LIMITS.parallelTasks), 'refused'],
        ['Runs in one server, queued or running', count(LIMITS.queue), 'refused'],
        [
          'One MCP message, with all its tasks',
          `${LIMITS.message.bytes / 2 ** 20} MiB, in ${count(LIMITS.message.values)} JSON values`,
          'refused with a JSON-RPC error',
        ],
        ['A handoff note', `${count(LIMITS.handoff)} characters`, 'refused'],
        [
          'The report on one run',
          `${count(LIMITS.runReply)} characters, or 5 × \`GSA_SUMMARY_TOKENS\` if that is more`,
          'the longest parts are cut',
        ],
        [
          'Several runs, a transcript page or a diff',
          `${count(LIMITS.sharedReply)} characters`,
          'the longest parts are cut',
        ],
        ['Idle children kept alive', count(LIMITS.idleChildren), 'the oldest is released, and resumed when needed'],
      ],
    ),
  },
  'docs/settings.md': {
    settings: table(
      ['Variable', 'Default', 'Meaning'],
      Object.entries(VARIABLES).map(([name, { about, aliases, default: preset }]) => [
        code(name),
        preset ? code(preset) : '',
        aliases ? `${about} Also read from ${aliases.map(code).join(', then ')}.` : about,
      ]),
    ),
  },
};

for (const [file, sections] of Object.entries(SECTIONS)) {
  const current = readFileSync(file, 'utf8');
  const fresh = current.replace(
    /(<!-- generated: (\w+) -->\n).*?(<!-- end -->)/gs,
    (_, open, name, close) => `${open}${sections[name]}\n${close}`,
  );
  if (fresh === current) continue;
  if (process.argv.includes('--check')) throw new Error(`${file} is out of date. Run: npm run docs`);
  writeFileSync(file, fresh);
}
