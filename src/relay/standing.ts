import path from 'node:path';
import { namesIn } from '../common/files.ts';
import { Blocks } from './blocks.ts';
import { Line, type Owners } from './line.ts';

/** The model requests that all processes have at one provider. */
export interface QueueStanding {
  provider: string;
  in_flight: number;
  waiting: number;
}

/** The shared queues and the spent quotas in `stateDir`, of every account. It needs no key. */
export function providerStanding(stateDir: string, owners: Owners): { queues: QueueStanding[]; spent: string[] } {
  const folder = path.join(stateDir, 'queues');
  const queues = namesIn(folder).map((name) => {
    const places = new Line(path.join(folder, name), owners, () => {}).others();
    const waiting = places.filter(({ state }) => state === 'waits').length;
    return { provider: name.replace(/-.*/, ''), in_flight: places.length - waiting, waiting };
  });
  return {
    queues: queues.filter(({ in_flight, waiting }) => in_flight + waiting > 0),
    spent: new Blocks(stateDir).all().flatMap(({ kind, message }) => (kind === 'quota' ? message : [])),
  };
}
