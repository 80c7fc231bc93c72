// Writes one small bundle per view into the Python package. The bundles are committed, so users need no Node.
// Usage: node build.mjs [folder] [--watch]
import { readdirSync, readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { build, context } from "esbuild";

// Bundles travel without the package, in exported files and saved notebooks, so each carries the notice.
const BANNER = `/*! xai-widgets, Copyright the xai-widgets contributors, BSD 3-Clause License.
The views include parts of D3, Copyright 2010-2026 Mike Bostock, ISC License: permission to use, copy, modify,
and/or distribute this software for any purpose with or without fee is hereby granted, provided that the above
copyright notice and this permission notice appear in all copies. It is provided "as is", without warranty.
The full texts are in the files LICENSE and NOTICE of xai-widgets. */`;

const { values, positionals } = parseArgs({
  options: { watch: { type: "boolean" } },
  allowPositionals: true,
});

const views = readdirSync("src/views", { recursive: true })
  .filter((path) => path.endsWith(".ts") && !path.includes("charts"))
  .map((path) => `src/views/${path}`);

const options = {
  entryPoints: [...views, "src/host.ts", "src/served.ts", "src/styles/*.css"],
  outdir: positionals[0] ?? "../xai_widgets/static",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  banner: { js: BANNER },
  metafile: true,
};

/** Fails unless NOTICE names every package that has code in a bundle, and holds its licence. */
function checkNotices(metafile) {
  const notice = readFileSync("../NOTICE", "utf8");
  const names = new Set(notice.split(/[\s,]+/));
  for (const output of Object.values(metafile.outputs)) {
    for (const [path, input] of Object.entries(output.inputs)) {
      const name = path.match(/node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1];
      if (!name || input.bytesInOutput === 0) continue;
      const lines = readFileSync(`node_modules/${name}/LICENSE`, "utf8").split("\n");
      if (!names.has(name) || !lines.every((line) => notice.includes(line))) {
        throw new Error(
          `${name} is bundled. Add its name and licence to NOTICE, and to the banner in build.mjs.`,
        );
      }
    }
  }
}

if (values.watch) {
  const builder = await context({ ...options, logLevel: "info" });
  await builder.watch();
} else {
  const result = await build(options);
  checkNotices(result.metafile);
}
