// Writes one small bundle per view into the Python package. The bundles are committed, so users need no Node.
import { readdirSync } from "node:fs";
import { build } from "esbuild";

const views = readdirSync("src/views", { recursive: true })
  .filter((path) => path.endsWith(".ts") && !path.includes("charts"))
  .map((path) => `src/views/${path}`);

await build({
  entryPoints: [...views, "src/host.ts", "src/styles/*.css"],
  outdir: process.argv[2] ?? "../xai_widgets/static",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
});
