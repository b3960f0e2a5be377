import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';

export const PYTHON_PROJECT = /(^|\/)(pyproject\.toml|setup\.py|setup\.cfg)$/;

/**
 * An editable install names the original's source, and may be in any interpreter: Poetry's, conda's, the system's.
 * Python imports `sitecustomize` after it has read the installs, which is the moment to redirect them.
 */
const hook = (origin: string, root: string) => `"""Points editable installs at this clone."""
import importlib.machinery
import importlib.util
import os
import sys

ORIGIN = ${JSON.stringify(origin)}
ROOT = ${JSON.stringify(root)}


def inside(folder, path):
    return (path + os.sep).startswith(folder + os.sep)


def moved(path):
    real = os.path.realpath(path)
    installed = (ROOT, os.path.realpath(sys.prefix), os.path.realpath(sys.base_prefix))
    if inside(ORIGIN, real) and not any(inside(f, real) and not inside(f, ORIGIN) for f in installed):
        return ROOT + real[len(ORIGIN):]
    return path


class Redirect:
    """Wraps the import hook of an editable install."""

    def __init__(self, finder):
        self.finder = finder

    def __getattr__(self, name):
        return getattr(self.finder, name)

    def find_spec(self, name, path=None, target=None):
        spec = self.finder.find_spec(name, path, target)
        if spec is None or not spec.has_location or moved(spec.origin) == spec.origin:
            return spec
        origin = moved(spec.origin)
        return importlib.util.spec_from_file_location(name, origin) if os.path.exists(origin) else None


sys.path[:] = [moved(entry) if os.path.isabs(entry) else entry for entry in sys.path]
sys.meta_path[:] = [
    Redirect(finder) if "editable" in getattr(finder, "__module__", "") else finder for finder in sys.meta_path
]

# The interpreter may have a sitecustomize of its own, which this one hides.
others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
if hidden is not None and hidden.loader is not None:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
`;

/** Fills `folder`, which goes on `PYTHONPATH`, for `root`, a clone of `origin`. */
export function writePythonHook(folder: string, origin: string, root: string): void {
  mkdirSync(folder, { recursive: true });
  writeFileSync(path.join(folder, 'sitecustomize.py'), hook(origin, root));
}
