import * as z from 'zod';
import { tryJson } from '../common/text.ts';
import type { Tool } from './messages.ts';

export interface ToolCall {
  id?: string;
  name: string;
  input: unknown;
}

/**
 * Code comes first: markup that the model quotes is part of its answer, and must never run.
 * A tag that prose merely names opens no call.
 */
const MARKUP = new RegExp(
  [
    /(?<code>```[\s\S]*?(?:```|$)|`[^`\n]+`)/,
    /<think>(?<thought>[\s\S]*?)(?:<\/think>|$)/,
    /(?<thoughtEnd><\/think>)/,
    /(?<call><(?<tag>tool_call|TOOLCALL|minimax:tool_call)>(?=\s*(?:[[{<]|[\w-]*\s*(?:[<({]|$)))(?<inner>[\s\S]*?)(?:<\/\k<tag>>|$))/,
    /(?<bare><function=[^>\n]{1,100}>(?=\s*(?:[<{]|$))[\s\S]*?(?:<\/function>|(?=<function=)|$))/,
    /(?<kimi><\|tool_call_begin\|>[\s\S]*?(?:<\|tool_call_end\|>|$))/,
    /(?<deepSeek><[|｜]tool▁call▁begin[|｜]>[\s\S]*?(?:<[|｜]tool▁call▁end[|｜]>|$))/,
    /(?<dsml><[|｜]+ ?DSML ?[|｜]+ ?invoke [\s\S]*?(?:<\/[|｜]+ ?DSML ?[|｜]+ ?invoke>|$))/,
    /<\|[\w-]+\|>|<[|｜][\w▁]+[|｜]>|<\/?[|｜]+ ?DSML ?[|｜]+ ?\w*calls>/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  'g',
);

const DSML_PREFIX = /(?<=<\/?)[|｜]+ ?DSML ?[|｜]+ ?/g;

/** Kimi's and DeepSeek's calls: a name, which for Kimi is part of an id, and then JSON. */
const TOKEN_CALLS = [
  /^<\|tool_call_begin\|>\s*(?<id>(?:functions\.)?(?<name>[\w-]+)(?::\d+)?)\s*<\|tool_call_argument_begin\|>(?<json>[\s\S]*?)(?:<\|tool_call_end\|>)?$/,
  /^<.tool▁call▁begin.>\s*function\s*<.tool▁sep.>(?<name>[\w-]+)\s*```(?:json)?(?<json>[\s\S]*)```/,
  /^<.tool▁call▁begin.>\s*(?<name>[\w-]+)\s*<.tool▁sep.>(?<json>[\s\S]*?)(?:<.tool▁call▁end.>)?$/,
];

/** What is left of a call that cannot be read. Prose that merely names a tag does not match. */
const REMAINS =
  /<\/arg_key>\s*<arg_value>|<\/arg_value>\s*(<\/tool_call>|$)|<(minimax:)?tool_call>\s*([[{]|[\w-]*\s*([<{]|\(\w+=|$))|<\|tool_call(_argument|s_section)?_begin\|>\s*([{<]|functions|$)|▁calls?▁begin[|｜]>(\S|\s*$)|DSML ?[|｜]+ ?(\w+ name=|\w*calls>\s*$)/;

/** Tag dialects: each pair of patterns captures a call's name and body, then an argument's name and value. */
const DIALECTS = [
  [
    /<function=([^>]+)>([\s\S]*?)(?=<function=|$)/g,
    /<parameter=([^>]+)>\n?([\s\S]*?)\n?(?:<\/parameter>|(?=<parameter=|<\/function>))/g,
  ],
  [/<invoke name="([^"]+)">([\s\S]*?)<\/invoke>/g, /<parameter name="([^"]+)"[^>]*>([\s\S]*?)<\/parameter>/g],
  [/^\s*([\w-]+)\s*(<arg_key>[\s\S]*)/g, /<arg_key>([^<]+)<\/arg_key>\s*<arg_value>([\s\S]*?)<\/arg_value>/g],
] as const;

const JsonCall = z
  .object({ name: z.string(), arguments: z.unknown().optional(), parameters: z.unknown().optional() })
  .refine((call) => call.arguments ?? call.parameters);

/** Arguments as an object. Anything else becomes `{}`, and the child tells the model what is missing. */
export function argumentsOf(value: unknown): object {
  if (typeof value === 'string') return argumentsOf(tryJson(value));
  return value && typeof value === 'object' && !Array.isArray(value) ? value : {};
}

/** Tags carry no types, so the schema says whether `5` is a number or text. */
function typedValue(value: string, key: string, tool: Tool | undefined): unknown {
  const type = tool?.input_schema?.properties?.[key]?.type ?? 'string';
  if ([type].flat().includes('string')) return value;
  return tryJson(type === 'boolean' ? value.toLowerCase() : value) ?? value;
}

function jsonCalls(text: string): ToolCall[] {
  const calls = z.array(JsonCall).safeParse([tryJson(text)].flat()).data ?? [];
  return calls.map((call) => ({ name: call.name, input: argumentsOf(call.arguments ?? call.parameters) }));
}

function callsIn(markup: string, tools: Tool[]): ToolCall[] {
  if (/^\s*[[{]/.test(markup)) return jsonCalls(markup);
  const token = TOKEN_CALLS.map((pattern) => pattern.exec(markup)?.groups).find(Boolean);
  if (token?.name) return [{ id: token.id, name: token.name, input: argumentsOf(token.json) }];
  // The dialect is the one that starts first, since an argument may quote another.
  const [dialect] = DIALECTS.filter(([call]) => markup.search(call) >= 0).sort(
    ([a], [b]) => markup.search(a) - markup.search(b),
  );
  if (!dialect) return [];
  return [...markup.matchAll(dialect[0])].map(([, written = '', body = '']) => {
    const name = written.trim();
    const tool = tools.find((candidate) => candidate.name === name);
    const pairs = [...body.matchAll(dialect[1])].map(([, key = '', value = '']) => [key, typedValue(value, key, tool)]);
    const input = pairs.length > 0 ? Object.fromEntries(pairs) : argumentsOf(body.replace('</function>', ''));
    return { name, input };
  });
}

export interface Written {
  text: string;
  thought: string;
  /** The calls that the model's server failed to parse. */
  calls: ToolCall[];
  /** It began a call that cannot be read. */
  garbled: boolean;
}

/** Separates what a model wrote into its answer, its reasoning and its tool calls. */
export function readMarkup(written: string, tools: Tool[]): Written {
  let [text, thought, unquoted] = ['', '', ''];
  let calls: ToolCall[] = [];
  let position = 0;
  for (const { 0: match, index, groups = {} } of written.matchAll(MARKUP)) {
    const before = written.slice(position, index);
    position = index + match.length;
    const { code, call, inner, bare, kimi, deepSeek, dsml } = groups;
    const markup = inner ?? bare ?? kimi ?? deepSeek ?? dsml?.replace(DSML_PREFIX, '');
    const found = markup ? callsIn(markup, tools) : [];
    const isUnread = Boolean(call ?? markup) && found.length === 0;
    calls.push(...found);
    text += before + (code || isUnread ? match : '');
    unquoted += before + (code || groups.thought !== undefined || found.length > 0 ? '…' : match);
    thought += groups.thought ?? '';
    // Some chat templates open the thought themselves, so all that came before its end was reasoning.
    if (groups.thoughtEnd) [thought, text, unquoted, calls] = [thought + text, '', '', []];
  }
  text = (text + written.slice(position)).trim();

  // Llama models write a call as the whole reply, in plain JSON.
  const plain = jsonCalls(text).filter((call) => tools.some((tool) => tool.name === call.name));
  if (plain.length > 0) [text, calls] = ['', [...calls, ...plain]];
  const garbled = calls.length === 0 && REMAINS.test(unquoted + written.slice(position));
  return { text, thought: thought.trim(), calls, garbled };
}
