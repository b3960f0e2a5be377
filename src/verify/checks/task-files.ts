import { tryJson } from '../../common/text.ts';

/** Given a task file's text, the shell commands that some tasks run. */
export type Recipes = (text: string) => string[];

export const CHECK_NAME = /test|check|verif|valid|spec|smoke|assert|lint|e2e|(^|[^a-z])ci([^a-z]|$)/i;

/** The scripts of a `package.json` or `composer.json` that `name` runs. It may hold `*`. */
export function packageScripts(name: string): Recipes {
  const [prefix = '', ...rest] = name.split('*');
  const wanted = (key: string) =>
    rest.length > 0 ? key.startsWith(prefix) : key.replace(/^(pre|post)/, '') === name || key === name;
  return (text) => {
    const scripts = (tryJson(text) as { scripts?: object } | null | undefined)?.scripts ?? {};
    return Object.entries(scripts)
      .flatMap(([key, script]) => (wanted(key) ? [script].flat() : []))
      .filter((script) => typeof script === 'string' && !script.includes('no test specified'));
  };
}

/** The recipes of a Makefile's or justfile's goals, and of the checks among their prerequisites. */
export function makeRecipes(goals: string[]): Recipes {
  return (source) => {
    const text = source.replace(/\r/g, '').replace(/\\\n\s*/g, ' ');
    const variables = new Map([...text.matchAll(/^(\w+)\s*[:?]*=\s*(.*)/gm)].map(([, name, value]) => [name, value]));
    // A variable that lists source files grows with honest work, so it stays a name.
    const expand = (line: string) =>
      line.replace(/\$[({](\w+)[)}]/g, (whole, name) =>
        name === 'MAKE'
          ? 'make'
          : /SRC|SOURCE|OBJ|LIB|FLAGS/i.test(name) && !CHECK_NAME.test(name)
            ? whole
            : (variables.get(name) ?? whole),
      );
    const rules = [
      ...text.matchAll(/^([^\s#=:][^\n=:]*)::?(?![:=])([^\n;]*)(?:;(.*))?((?:\n(?:[ \t].*|#.*|(?=\n)))*)/gm),
    ].map(([, targets = '', needs = '', inline = '', recipe = '']) => ({
      targets: targets.trim().split(/\s+/),
      needs: expand(needs).trim().split(/\s+/),
      lines: `${inline}${recipe}`.split('\n').map((line) => expand(line.trim().replace(/^@/, ''))),
    }));
    const first = rules.flatMap((rule) => rule.targets).find((target) => !/^\.|%/.test(target));
    const reached = new Set(goals.length > 0 ? goals : [first]);
    const recipes: string[] = [];
    for (const target of reached) {
      for (const rule of rules.filter(({ targets }) => targets.some((name) => name === target))) {
        for (const need of rule.needs) reached.add(need);
        // How the product is built is not a check, even when a check waits for it.
        const builds = /[./]/.test(target ?? '') || rule.lines.some((line) => /\s-o\s|\$@/.test(line));
        const asked = goals.some((goal) => goal === target) && !/^(all|build)$/.test(target ?? '');
        if (CHECK_NAME.test(target ?? '') ? !/\.o$/.test(target ?? '') : asked && !builds) recipes.push(...rule.lines);
      }
    }
    return recipes.filter((line) => line && !line.startsWith('#'));
  };
}
