import type { ToolAnnotations } from '@modelcontextprotocol/server';
import * as z from 'zod';
import type { Agents } from '../agents/index.ts';
import { Refusal } from '../common/errors.ts';
import { head } from '../common/text.ts';
import type { Tasks } from './tasks.ts';

/** What a tool works with during one call. */
export interface Context {
  agents: Agents;
  /** A `workspace` argument, completed with the folder that the host is in. */
  findWorkspace(given?: string): string | undefined;
  /** Set when a wait would become a task. */
  tasks?: Pick<Tasks, 'waitEndedBy'>;
}

export interface Tool {
  name: string;
  description: string;
  annotations: ToolAnnotations;
  schema: z.ZodObject;
  /** Checks the arguments and gives the reply, or a `Wait` for it. Throws a `Refusal` for a call that cannot be served. */
  call(args: Record<string, unknown>, context: Context): Promise<object>;
}

function explain(issue: z.core.$ZodIssue, known: string[]): string {
  const name = issue.path.join('.');
  if (issue.code === 'unrecognized_keys' && !name) return `${issue.message}. The arguments are: ${known.join(', ')}.`;
  if (issue.code === 'invalid_type' && issue.input === undefined) return `${name} is required.`;
  return `${name}: ${issue.message}.`;
}

export function defineTool<Shape extends z.ZodRawShape>(
  definition: Pick<Tool, 'name' | 'description' | 'annotations'> & {
    arguments: Shape;
    run(args: z.output<z.ZodObject<Shape>>, context: Context): Promise<object>;
  },
): Tool {
  const schema = z.strictObject(definition.arguments);
  return {
    ...definition,
    schema,
    async call(args, context) {
      // Some models fill the arguments that they do not need with null.
      const given = JSON.parse(JSON.stringify(args, (_, value) => value ?? undefined));
      const parsed = schema.safeParse(given, { reportInput: true });
      if (parsed.success) {
        const place = 'workspace' in schema.shape && { workspace: context.findWorkspace(given.workspace) };
        return definition.run({ ...parsed.data, ...place }, context);
      }
      const problems = parsed.error.issues.map((issue) => explain(issue, Object.keys(schema.shape)));
      throw new Refusal(head(`Invalid arguments for ${definition.name}. ${problems.join(' ')}`, 1000));
    },
  };
}

/** The tool as `tools/list` shows it. Every character counts against the parent's context. */
export function describeTool({ name, description, annotations, schema }: Tool) {
  const { $schema: _, ...inputSchema } = z.toJSONSchema(schema, {
    override({ jsonSchema }) {
      delete jsonSchema.additionalProperties;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return { name, description, inputSchema: inputSchema as { type: 'object' }, annotations };
}
