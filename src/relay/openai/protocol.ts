import type { Settings } from '../../settings/settings.ts';
import { adaptHistory } from '../history.ts';
import { limitsOf } from '../models.ts';
import { endpointUrl, type Protocol } from '../protocol.ts';
import { ChatReader } from './reply.ts';
import { chatRequest } from './request.ts';

/** Translates to chat completions and back. */
export function openAiProtocol(settings: Settings): Protocol {
  const provider = settings.providers.nim;
  const { max_tokens: _, max_completion_tokens, ...options } = provider.options;
  const effort = settings.effort === 'max' ? 'high' : settings.effort;

  return (call, model, quirks) => {
    const request = chatRequest(adaptHistory(call.body, quirks, true), quirks.reasoning === 'always');
    const { output } = limitsOf(settings, 'nim', model);
    const wanted = provider.maxOutputTokens ?? Math.min(output, call.body.max_tokens ?? output);
    const maxTokens = Math.min(wanted, quirks.outputLimit ?? wanted, quirks.room ?? wanted);
    const body = {
      ...(request.stream && !quirks.noStreamOptions && { stream_options: { include_usage: true } }),
      ...(!quirks.noEffort && { reasoning_effort: effort }),
      ...request,
      ...options,
      model,
      [quirks.outputField ?? (max_completion_tokens ? 'max_completion_tokens' : 'max_tokens')]: maxTokens,
    };
    return {
      url: endpointUrl(provider.baseUrl, '/chat/completions'),
      model,
      maxTokens,
      headers: {
        'content-type': 'application/json',
        accept: request.stream ? 'text/event-stream' : 'application/json',
        'user-agent': 'glm-subagent-mcp',
      },
      body: Buffer.from(JSON.stringify(body)),
      reader: (sink) => new ChatReader(sink),
    };
  };
}
