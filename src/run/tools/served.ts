import path from 'node:path';
import * as z from 'zod';
import { toText } from '../../changes/raw-path.ts';
import type { ToolCall } from '../../child/protocol.ts';
import { type InputOf, SERVED_TOOLS } from '../../child/tools.ts';
import { expandHome, isInside } from '../../common/paths.ts';
import { guardFor } from '../permissions/guard.ts';
import { pathsOf } from '../permissions/touched.ts';
import type { Run } from '../run.ts';
import type { Machine } from '../site/machine.ts';
import type { Site } from '../site/site.ts';
import { errandsAt } from './errands.ts';
import { openFile } from './open-file.ts';
import { replaced } from './replace.ts';
import { glob, grep } from './search.ts';

function inputOf<Schema extends z.ZodType>(schema: Schema, { input }: ToolCall): z.output<Schema> {
  const { data, error } = schema.safeParse(input);
  if (error) throw new Error(z.prettifyError(error));
  return data;
}

/** Makes a path absolute as the guard does. */
export const resolveAt = ({ cwd, scope }: Site, file: string): string =>
  path.resolve(cwd, expandHome(file.trim(), scope.home));

/** Carries out a call of Write, Edit, Grep or Glob that the gate has allowed. A rejection is the tool's error. */
export function servedTools(machine: Machine, run: Run, site: Site) {
  const errand = errandsAt(machine, site, run.signal);
  const policy = guardFor(machine.settings, site);
  const resolve = (file: string) => resolveAt(site, file);
  const reading = (file_path: string) => ({ tool: 'Read', input: { file_path } });
  const search = { errand, resolve, cwd: site.cwd, redact: (text: string) => run.clean(text) };

  /** Only the child's own mount can write to an overlay's top layer, so the overlay gives way to a real folder. */
  async function unmountAround(call: ToolCall): Promise<void> {
    const { copy, sandbox } = site;
    if (!copy?.state.overlays.length || !sandbox.overlays) return;
    const files = pathsOf(call, site.scope);
    for (const overlay of [...copy.state.overlays]) {
      const top = path.join(copy.root, toText(overlay.path));
      if (files.some((file) => isInside(top, file))) await copy.unmount(overlay, sandbox.overlays);
    }
  }

  async function write(call: ToolCall, { file_path, content }: InputOf<'Write'>): Promise<string> {
    const name = resolve(file_path);
    await unmountAround(call);
    await using file = await openFile(site, errand, name);
    await file.write(content);
    site.handEdited.add(name);
    return `${name} has been written.`;
  }

  async function edit(call: ToolCall, { file_path, ...change }: InputOf<'Edit'>): Promise<string> {
    const name = resolve(file_path);
    await using file = await openFile(site, errand, name);
    const content = await file.read();
    if (!content && change.old_string) throw new Error(`${name} does not exist. Create it with Write.`);
    const edited = replaced(content ?? Buffer.alloc(0), change);
    await unmountAround(call);
    await file.write(edited);
    site.handEdited.add(name);
    return `${name} has been updated.`;
  }

  return async (call: ToolCall): Promise<string> => {
    if (call.tool === 'Write') return write(call, inputOf(SERVED_TOOLS.Write, call));
    if (call.tool === 'Edit') return edit(call, inputOf(SERVED_TOOLS.Edit, call));
    if (call.tool === 'Glob') {
      const mayShow = async (file: string) => !site.denialOf(reading(file));
      return glob({ ...search, mayShow }, inputOf(SERVED_TOOLS.Glob, call));
    }
    // A supervisor who allowed this search has answered its concern for each file too, but no other concern.
    const approved = await policy(call);
    const mayShow = async (file: string) => {
      const { decision, rule } = await policy(reading(file));
      return decision === 'allow' || (decision === 'escalate' && rule === approved.rule);
    };
    return grep({ ...search, mayShow }, inputOf(SERVED_TOOLS.Grep, call));
  };
}
