import { setTimeout as sleep } from 'node:timers/promises';
import type { Agents } from '../../agents/index.ts';
import type { Entry } from '../../agents/overview.ts';
import { messageOf } from '../../common/errors.ts';
import { forCli } from '../render.ts';
import { agentLines } from './details.ts';
import { Screen } from './screen.ts';
import { POLL_MS } from './status.ts';
import { type Answer, View } from './view.ts';

/** With no agent at work, only the minutes on the screen change. */
const IDLE_REDRAW_MS = 15_000;

/** Fills the terminal with the agents until the person leaves. */
export async function showLive(agents: Agents): Promise<void> {
  const overview = agents.overview();
  let snapshot = await overview.read();
  let drawnAt = 0;
  let details: { entry: Entry; width: number; lines: string[] } | undefined;
  const view = new View((entry, width) => {
    if (details?.entry.run !== entry.run || details.width !== width)
      details = { entry, width, lines: agentLines(agents, entry, width) };
    return details.lines;
  });
  const draw = () => {
    drawnAt = Date.now();
    screen.show(view.draw(snapshot, screen.size, drawnAt));
  };

  const sending = new Set<Promise<unknown>>();
  async function send(answer: Answer) {
    view.notice = `Answering ${answer.request_id}…`;
    view.notice = await agents.respond(answer).then(
      () => `${answer.allow ? 'Allowed' : 'Denied'} ${answer.request_id}.`,
      (error) => forCli(messageOf(error)),
    );
    draw();
  }

  const left = new AbortController();
  using screen = new Screen((key) => {
    const action = view.press(key);
    if (action === 'quit') return left.abort();
    if (action) sending.add(send(action));
    draw();
  }, draw);

  for (let before = ''; !left.signal.aborted; snapshot = await overview.read()) {
    const { entries, ...rest } = snapshot;
    const now = JSON.stringify([rest, entries.map(({ run }) => [run.agentId, run.state, run.activeAt])]);
    const isBusy = entries.some(({ run }) => run.state === 'working');
    if (isBusy || now !== before || Math.abs(Date.now() - drawnAt) > IDLE_REDRAW_MS) draw();
    before = now;
    await Promise.allSettled([sleep(POLL_MS, undefined, { signal: left.signal })]);
  }
  await Promise.all(sending);
}
