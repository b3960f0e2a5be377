import { customAlphabet } from 'nanoid';
import { shortHash } from '../common/hash.ts';

/** Nine letters or digits is the one form of id that every server takes, Mistral's templates included. */
const newId = customAlphabet('abcdefghijklmnopqrstuvwxyz0123456789', 9);

/** The provider's id travels inside the child's, so it outlasts a restart with nothing stored. */
const WRAPPED = /^gsa_[a-z0-9]{9}_([\w-]+)$/;

/** An id that the child takes and has not seen, for a call that the provider named `given`. Adds it to `used`. */
export function childId(given: string | undefined, used: Set<string>): string {
  const suits = given && /^[\w-]+$/.test(given) && !used.has(given) && !WRAPPED.test(given);
  const id = suits ? given : given ? `gsa_${newId()}_${Buffer.from(given).toString('base64url')}` : newId();
  used.add(id);
  return id;
}

/** The id as the provider gave it. */
export function providerId(id: string): string {
  const wrapped = WRAPPED.exec(id)?.[1];
  return wrapped ? Buffer.from(wrapped, 'base64url').toString() : id;
}

/** For a server that refuses its own ids. */
export const plainId = (id: string): string => shortHash(id, 9);
