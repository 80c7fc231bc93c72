// Writes one small bundle per view into the Python package. The bundles are committed, so users need no Node.
import { readdirSync } from "node:fs";
import { build } from "esbuild";

await build({
  entryPoints: [
    ...readdirSync("src/views").map((name) => `src/views/${name}`),
    "src/host.ts",
    "src/page.css",
    "src/style.css",
    "src/figure.css",
  ],
  entryNames: "[name]",
  outdir: process.argv[2] ?? "../src/xai_widgets/static",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
});
