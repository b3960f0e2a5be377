import { EventEmitter } from 'node:events';
import { setImmediate as tick } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { providerId } from '../../../src/relay/call-ids.ts';
import { Downstream } from '../../../src/relay/downstream.ts';
import { readMarkup } from '../../../src/relay/markup.ts';
import { ChatReader } from '../../../src/relay/openai/reply.ts';
import { finishReply } from '../../../src/relay/reply.ts';
import { chatEvents, chunk } from '../../support/openai-model.ts';
import { setUp, streaming } from '../harness.ts';
import { MARKUPS } from '../replies.ts';

const properties = { command: { type: 'string' }, timeout: { type: 'number' }, quiet: { type: 'boolean' } };
const tools = [{ name: 'Bash', input_schema: { type: 'object', properties } }];

/** What a child would be left with after these deltas. */
function read(deltas, finish = 'stop', messages = []) {
  const response = new EventEmitter();
  const child = new Downstream(response, { model: 'model', stream: false });
  response.emit('close');
  const reader = new ChatReader(child);
  for (const data of [...deltas.map((delta) => chunk(delta)), chunk({}, finish)]) reader.event(JSON.stringify(data));
  const ending = reader.end();
  const run = { usedIds: new Set(), toolsAllowed: true };
  const { content, stop_reason } = finishReply(child.content, ending, { tools, messages }, run);
  const calls = content.filter((block) => block.type === 'tool_use');
  return {
    text: content.map((block) => block.text ?? '').join(''),
    calls: calls.map(({ name, input }) => ({ name, input })),
    ids: calls.map(({ id }) => id),
    stop_reason,
  };
}

const cuts = fc.array(fc.nat(400), { maxLength: 30 });
function split(whole, places) {
  const points = [0, ...places.map((place) => place % (whole.length + 1)).sort((a, b) => a - b), whole.length];
  return points.slice(1).map((end, index) => whole.slice(points[index], end));
}
const says = (...pieces) => pieces.map((content) => ({ content }));
const part = (fields, name, json) => ({ tool_calls: [{ ...fields, function: { name, arguments: json } }] });

const LS = { name: 'Bash', input: { command: 'ls' } };
const JSON_CALL = '{"name": "Bash", "arguments": {"command": "ls"}}';
const WRITTEN = [
  ...Object.values(MARKUPS).map((markup) => [`Looking.${markup('ls')}`, 'Looking.', [LS]]),
  ['Tags such as <function=name> and <tool_call> leak.', 'Tags such as <function=name> and <tool_call> leak.', []],
  ['a < b and <b>c</b>', 'a < b and <b>c</b>', []],
  ['\n<think>Hm</think>\n\nYes.', 'Yes.', []],
  ['Hm, so…</think>Yes.<|im_end|>', 'Yes.', []],
  ['<think>Never finished', '', []],
  [`<think><tool_call>${JSON_CALL}</tool_call></think>No.`, 'No.', []],
  ['It strips `<think>` and `</think>`.', 'It strips `<think>` and `</think>`.', []],
  [`\`\`\`\n<tool_call>${JSON_CALL}</tool_call>\n\`\`\``, `\`\`\`\n<tool_call>${JSON_CALL}</tool_call>\n\`\`\``, []],
  ['{"name": "Ada", "arguments": {}}', '{"name": "Ada", "arguments": {}}', []],
  [`Looking. <tool_call>\n${JSON_CALL}\n</tool_call>`, 'Looking.', [LS]],
  [`<TOOLCALL>[${JSON_CALL}, ${JSON_CALL}]</TOOLCALL>`, '', [LS, LS]],
  ['{"name": "Bash", "parameters": {"command": "ls"}}', '', [LS]],
  ['<function=Bash><parameter=command>ls</parameter>', '', [LS]],
  ['<function=Bash>{"command": "ls"}</function>', '', [LS]],
  ['<tool_call>Bash\n<arg_key>command</arg_key>\n<arg_value>ls</arg_value></tool_call>', '', [LS]],
  [
    '<minimax:tool_call><invoke name="Bash"><parameter name="command">ls</parameter></invoke></minimax:tool_call>',
    '',
    [LS],
  ],
  [
    '<tool_call>\n<function=Bash>\n<parameter=command>\n  5 `</think>`\n\n</parameter>\n<parameter=timeout>\n5\n</parameter>\n<parameter=quiet>True</parameter>\n</function>\n</tool_call>',
    '',
    [{ name: 'Bash', input: { command: '  5 `</think>`\n', timeout: 5, quiet: true } }],
  ],
];

test.each(WRITTEN)('reads %j, however it is chunked', (written, text, calls) => {
  const property = fc.property(cuts, (places) => {
    expect(read(says(...split(written, places)))).toMatchObject({ text, calls });
  });
  fc.assert(property, { seed: 4, numRuns: 30, examples: [[[]]] });
});

test('any mix of text and markup reads the same, however it is chunked', () => {
  const token = fc.constantFrom('<think>', '</think>', '<tool_call>', '</tool_call>', JSON_CALL, '`', '```', ' ', '\n');
  const written = fc.array(fc.oneof(token, fc.string({ unit: 'grapheme', maxLength: 4 }))).map((list) => list.join(''));
  const property = fc.property(written, cuts, (whole, places) => {
    const outcome = (pieces) => {
      try {
        const { text, calls } = read(says(...pieces));
        return { text, calls };
      } catch (fault) {
        return { fault: fault.kind };
      }
    };
    expect(outcome(split(whole, places))).toEqual(outcome([whole]));
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test('calls survive any fragments, with or without indexes, ids and repeated names', () => {
  const call = fc.record({
    input: fc.dictionary(fc.constantFrom('a', 'b'), fc.string({ unit: 'binary' })),
    places: cuts,
  });
  const style = fc.record({ index: fc.constantFrom('own', 0, -1, undefined), ids: fc.boolean(), names: fc.boolean() });
  const property = fc.property(fc.array(call, { maxLength: 3 }), style, (calls, { index, ids, names }) => {
    const deltas = calls.flatMap(({ input, places }, place) =>
      split(JSON.stringify(input), places).map((json, at) =>
        part(
          { index: index === 'own' ? place : index, id: ids && at === 0 ? `id${place}` : undefined },
          names || at === 0 ? 'Bash' : undefined,
          json,
        ),
      ),
    );
    const result = read(deltas);
    expect(result.calls).toEqual(calls.map(({ input }) => ({ name: 'Bash', input })));
    expect(new Set(result.ids).size).toBe(calls.length);
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test('interleaved calls, split names and odd arguments are put together', () => {
  const { calls } = read([
    part({ index: 0 }, 'Ba', ''),
    part({ index: 1 }, 'Bash', '{"command":'),
    part({ index: 0 }, 'sh', '{"command":"ls"}'),
    part({ index: 1 }, null, '"ls"}'),
    part({ index: 2 }, 'Bash', { command: 'ls' }),
    part({ index: 3 }, 'Bash', JSON.stringify('{"command":"ls"}')),
    part({ index: 4 }, 'Bash', '{"command":"rm'),
  ]);
  expect(calls).toEqual([LS, LS, LS, LS, { name: 'Bash', input: {} }]);
});

test('a call is not made twice, nor when the output limit cut it off', () => {
  const written = `<tool_call>${JSON_CALL}</tool_call>`;
  expect(read([...says(written), part({}, 'Bash', '{"command":"ls"}')]).calls).toEqual([LS]);
  expect(read([1, 2].map(() => part({ index: 0, id: 'a' }, 'Bash', '{"command":"ls"}'))).calls).toEqual([LS]);
  for (const cut of [part({}, 'Bash', '{"command":"rm'), ...says('<function=Bash><parameter=command>rm</parameter>')]) {
    expect(read([cut], 'length')).toMatchObject({ calls: [], stop_reason: 'max_tokens' });
  }
});

test('a call that is cut anywhere is never an answer', () => {
  for (const markup of Object.values(MARKUPS)) {
    const whole = markup('ls');
    for (let end = whole.indexOf('Bash') + 4; end < whole.length; end++) {
      const written = whole.slice(0, end);
      const { calls, garbled } = readMarkup(written, tools);
      expect(garbled || calls.length > 0, written).toBe(true);
    }
  }
});

test('the child gets ids that are new and plain, from which those of the provider can be told', () => {
  const given = fc.oneof(fc.constantFrom('old', 'functions.Bash:0', 'gsa_123456789_YQ'), fc.string({ minLength: 1 }));
  const history = [{ role: 'assistant', content: [{ type: 'tool_use', id: 'old' }] }];
  const property = fc.property(fc.uniqueArray(given), (theirs) => {
    const { ids } = read(
      theirs.map((id, index) => part({ index, id }, 'Bash', '{}')),
      'stop',
      history,
    );
    expect(ids.filter((id) => id === 'old' || !/^[\w-]+$/.test(id))).toEqual([]);
    expect(ids.map(providerId)).toEqual(theirs);
  });
  fc.assert(property, { seed: 4 });
});

test('the bytes of a stream may be split anywhere, even inside a character', async () => {
  const usage = { prompt_tokens: 50, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 30 } };
  const call = part({ index: 0, id: 'id' }, 'Bash', '{"command":"écho 😀"}');
  const stream = chatEvents(chunk({ content: '你好 😀' }), chunk(call, 'stop'), { choices: [], usage }, '[DONE]');
  const bytes = Buffer.from(`: hello\n\n${stream}`.replaceAll('\n', '\r\n'));
  let pieces;
  const script = async (_, response) => {
    streaming(response);
    for (const piece of pieces) await tick(response.write(piece));
    response.end();
  };
  const { ask, lease } = await setUp({ provider: 'nim', script });
  const property = fc.asyncProperty(cuts, async (places) => {
    pieces = split(bytes, places);
    expect(await ask()).toMatchObject({
      content: [{ text: '你好 😀' }, { name: 'Bash', input: { command: 'écho 😀' } }],
      stop_reason: 'tool_use',
      usage: { input_tokens: 20, cache_read_input_tokens: 30, output_tokens: 7 },
    });
  });
  await fc.assert(property, { seed: 4, numRuns: 20, examples: [[[...bytes.keys()]]] });
  expect(lease.notes).toEqual([]);
});
