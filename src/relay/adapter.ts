import type { Fault } from './faults.ts';
import { allBlocks, isPicture } from './history.ts';
import type { RunLease } from './lease.ts';
import { knownModel } from './models.ts';
import type { Attempt, Call } from './protocol.ts';
import type { Provider } from './provider.ts';
import { type Quirks, remedies } from './quirks.ts';

/** Suits one call to one model, by trial. A change is remembered only once the model has answered with it. */
export class Adapter {
  attempt: Attempt;
  quirks: Quirks;
  readonly #tried = new Set<string>();

  constructor(
    readonly provider: Provider,
    readonly model: string,
    private readonly call: Call,
    private readonly lease: RunLease,
  ) {
    // Z.ai may read a picture for a text model with a tool of its own, so there it is always offered.
    const noPictures = provider.settings.name === 'nim' && knownModel(model)?.pictures === false;
    this.quirks = { noPictures, ...provider.quirks.get(model), ...lease.quirks.get(model) };
    this.attempt = provider.protocol(call, model, this.quirks);
  }

  /** Changes the attempt so that the model may take it, if the fault shows how. No change is tried twice. */
  amend(fault: Fault): boolean {
    const sent = { request: this.call.body, quirks: this.quirks, maxTokens: this.attempt.maxTokens };
    for (const remedy of remedies(fault, sent)) {
      const name = JSON.stringify({ ...remedy, trims: remedy.trims && [...remedy.trims] });
      if (this.#tried.has(name)) continue;
      this.#tried.add(name);
      const quirks = { ...this.quirks, ...remedy };
      const attempt = this.provider.protocol(this.call, this.model, quirks);
      if (!remedy.omitsFinish && attempt.body.equals(this.attempt.body)) continue;
      this.quirks = quirks;
      this.attempt = attempt;
      return true;
    }
    return false;
  }

  succeeded({ hadFinishReason }: { hadFinishReason: boolean }): void {
    const { lease, model } = this;
    const { noPictures, trims, room: _, ...lasting } = this.quirks;
    this.provider.quirks.set(model, { ...lasting, omitsFinish: !hadFinishReason });
    lease.quirks.set(model, { noPictures, trims });
    if (trims) lease.note(`A tool result was trimmed to fit the window of ${model}.`);
    if (noPictures && allBlocks(this.call.body).some(isPicture)) {
      lease.note(`${model} cannot read images, so they were left out.`);
    }
  }
}
