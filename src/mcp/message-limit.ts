// The SDK closes the connection on a message that is too large, which would end every run. So it never sees one.
import { Transform } from 'node:stream';
import { tryJson } from '../common/text.ts';

const [QUOTE, BACKSLASH, COMMA, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] = Buffer.from('"\\,{}[]');
const NEWLINE = 0x0a;
const SPACE = 0x20;
const LONGEST_STRING = 256;
const LONGEST_OUTLINE = 4096;

/** Values count too, as a small one takes a hundred times its bytes once parsed. */
export interface Size {
  bytes: number;
  values: number;
}

/** Measures JSON of any size, and keeps its outer level. A request's id may come after all the rest. */
class Scanner {
  readonly size: Size = { bytes: 0, values: 0 };
  readonly #kept: number[] = [];
  #depth = 0;
  /** Where in `#kept` the contents of the open string start. */
  #stringStart?: number;
  #isEscaped = false;

  push(bytes: Buffer): void {
    this.size.bytes += bytes.length;
    for (let index = 0; index < bytes.length; index++) {
      const byte = bytes[index] as number;
      let depth = this.#depth;
      if (this.#stringStart === undefined) {
        if (byte <= SPACE) continue;
        if (byte === QUOTE) this.#stringStart = this.#kept.length + 1;
        else if (byte === OPEN_OBJECT || byte === OPEN_LIST) this.#depth++;
        else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) depth = --this.#depth;
        if (byte === COMMA || this.#depth > depth) this.size.values++;
      } else if (this.#isEscaped) this.#isEscaped = false;
      else if (byte === BACKSLASH) this.#isEscaped = true;
      else if (byte === QUOTE) {
        if (this.#kept.length - this.#stringStart > LONGEST_STRING) this.#kept.length = this.#stringStart;
        this.#stringStart = undefined;
      }
      if (depth <= 1 && this.#kept.length < LONGEST_OUTLINE) this.#kept.push(byte);
    }
  }

  /** The value with its nested values and long strings emptied, unless it is broken. */
  outline(): unknown {
    return tryJson(Buffer.from(this.#kept).toString());
  }
}

/** Passes on the lines of JSON that are within `limit`, each as one chunk. Any other is dropped, and never held whole. */
export function limitMessages(limit: Size, onDropped: (size: Size, outline: unknown) => void): Transform {
  let held: Buffer[] = [];
  let scanner = new Scanner();
  return new Transform({
    readableObjectMode: true,
    transform(chunk: Buffer, _, done) {
      for (let start = 0; start < chunk.length; ) {
        const end = chunk.indexOf(NEWLINE, start);
        const part = chunk.subarray(start, end === -1 ? undefined : end + 1);
        start += part.length;
        scanner.push(part);
        const fits = scanner.size.bytes <= limit.bytes && scanner.size.values <= limit.values;
        if (fits) held.push(part);
        else held = [];
        if (end === -1) break;
        if (fits) this.push(Buffer.concat(held));
        else onDropped(scanner.size, scanner.outline());
        held = [];
        scanner = new Scanner();
      }
      done();
    },
  });
}
