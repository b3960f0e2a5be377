import type { Facts } from '../guard/supervisor/question.ts';
import { permissionOf } from '../run/state.ts';
import type { RunRecord } from '../store/records.ts';
import { duration, lines } from './render.ts';
import { indent } from './terminal.ts';

/** A call that waits for an answer. */
export type Request = Facts & { request_id: string; answerBy?: number };

export const requestOf = (run: RunRecord): Request | undefined =>
  run.state === 'working' && run.permission ? ({ ...permissionOf(run), answerBy: run.answerBy } as Request) : undefined;

export const subjectOf = ({ command, path, host }: Request): string => command ?? path ?? host ?? '';

/** The guard's facts, each with its label. */
export const factsOf = ({ concern, paths, workspace }: Request): [label: string, text: string][] => [
  ['why', concern],
  ...(paths ?? []).map((path): [string, string] => ['path', path]),
  ['folder', workspace],
];

export const deadlineOf = ({ answerBy }: Request, now = Date.now()): string =>
  answerBy === undefined ? '' : `Denied in ${duration(answerBy - now)} unless answered.`;

/** All of a request. Every line that the model wrote is indented, so none passes for ours. */
export const renderRequest = (request: Request): string =>
  lines(
    `Request ${request.request_id} asks to use ${request.tool}:`,
    indent(subjectOf(request)),
    ...factsOf(request).map(([label, text]) => `${label}: ${indent(text).trimStart()}`),
  );

export const respondCommands = ({ request_id }: Request): string[] => [
  `gsa respond ${request_id} allow`,
  `gsa respond ${request_id} deny`,
];

/** A request, and the commands that answer it. */
export const renderWaiting = (request: Request): string =>
  lines(
    renderRequest(request),
    `${deadlineOf(request)} Run one of:`.trim(),
    indent(respondCommands(request).join('\n')),
  );
