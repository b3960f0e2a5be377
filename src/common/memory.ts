// Left alone, V8 lets garbage grow to several times the live heap before it collects any.
import { setFlagsFromString } from 'node:v8';
import { lazy } from './lazy.ts';

/** For a process that lives through many runs. */
export const limitHeapGrowth = (): void => setFlagsFromString('--heap-growing-percent=50');

/** For one that goes through very many files. It slows the rest by about a tenth. */
export const saveMemory = lazy(() => setFlagsFromString('--optimize-for-size'));
