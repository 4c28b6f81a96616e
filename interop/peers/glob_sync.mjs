// Preload for the conformance CLI. It imports `globSync`, which came with Node 22, for a command
// that these tests never run. On an older Node, the import is given a stand-in.

import fs from "node:fs";
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const STAND_IN = `
  export * from "node:fs";
  export { default } from "node:fs";
  export function globSync() { throw new Error("globSync needs Node 22"); }
`;

/** @type {import("node:module").ResolveHook} */
export function resolve(specifier, context, next) {
  if (specifier === "fs" && context.parentURL?.includes("/conformance/")) {
    return { url: `data:text/javascript,${encodeURIComponent(STAND_IN)}`, shortCircuit: true };
  }
  return next(specifier, context);
}

// Node loads this file a second time, on its hooks thread, to find `resolve`.
if (isMainThread && !("globSync" in fs)) register(import.meta.url);
