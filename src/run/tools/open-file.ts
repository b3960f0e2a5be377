import { constants } from 'node:fs';
import { type FileHandle, open, readlink } from 'node:fs/promises';
import { isInside } from '../../common/paths.ts';
import type { Site } from '../site/site.ts';
import { type Errand, MOST_BYTES } from './errands.ts';

const ONLY_FILES = 'if [ -e "$1" ] && [ ! -f "$1" ]; then echo "It is a folder or a special file." >&2; exit 1; fi';
const WRITE = `${ONLY_FILES}; mkdir -p "\${1%/*}/" && cat > "$1"`;
const ABSENT = 44;
const READ = `${ONLY_FILES}; [ -e "$1" ] || exit ${ABSENT}; exec cat "$1"`;

/** A file that is open for the child. */
export interface OpenFile extends AsyncDisposable {
  /** Gives nothing if it does not exist. */
  read(): Promise<Buffer | undefined>;
  write(content: string | Buffer): Promise<void>;
}

/**
 * An ordinary file of the copy itself needs no sandbox. Linux tells where a file really is once it is open, so neither
 * a link nor a race can lead elsewhere.
 */
async function openInCopy({ copy }: Site, file: string): Promise<FileHandle | undefined> {
  const onDisk = copy?.locate(file);
  if (!copy || !onDisk || !isInside(copy.tree, onDisk)) return undefined;
  const handle = await open(onDisk, constants.O_RDWR | constants.O_NOFOLLOW | constants.O_NONBLOCK).catch(() => {});
  if (!handle) return undefined;
  const [real, stats] = await Promise.all([readlink(`/proc/self/fd/${handle.fd}`).catch(() => {}), handle.stat()]);
  const isOrdinary = stats.isFile() && stats.nlink === 1 && stats.size <= MOST_BYTES && (stats.mode & 0o600) === 0o600;
  return real === onDisk && isOrdinary ? handle : void (await handle.close());
}

/** Opens an absolute path, as the agent sees it, with no more rights than the child has. */
export async function openFile(site: Site, errand: Errand, file: string): Promise<OpenFile> {
  const handle = await openInCopy(site, file);
  if (handle) {
    return {
      read: () => handle.readFile(),
      async write(content) {
        const { bytesWritten } = await handle.write(Buffer.from(content), 0, undefined, 0);
        if (bytesWritten < Buffer.byteLength(content)) throw new Error(`${file} was written only in part.`);
        await handle.truncate(bytesWritten);
      },
      [Symbol.asyncDispose]: () => handle.close(),
    };
  }
  return {
    async read() {
      const { code, output, complaint, isCut } = await errand(READ, [file]);
      if (isCut) throw new Error(`${file} is too large for Edit.`);
      if (code !== 0 && code !== ABSENT) throw new Error(`${file} cannot be read. ${complaint}`);
      return code === 0 ? output : undefined;
    },
    async write(content) {
      const { code, complaint } = await errand(WRITE, [file], content);
      if (code !== 0) throw new Error(`${file} was not written. ${complaint}`);
    },
    [Symbol.asyncDispose]: async () => {},
  };
}
