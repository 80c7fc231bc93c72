// Runs the unit tests: Python computes the fixtures afresh, esbuild bundles the tests, and Node runs them.
// PYTHON names an interpreter that has xai_widgets, if `python` is not one.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";

const folder = mkdtempSync(join(tmpdir(), "xai-widgets-"));
try {
  const fixtures = join(folder, "fixtures.js");
  const computed = execFileSync("python", ["test/fixtures.py"], { maxBuffer: 1e8 });
  // As a script, since JSON has no NaN.
  writeFileSync(fixtures, `export default ${computed}`);
  const names = readdirSync("test").filter((name) => name.endsWith(".test.mjs"));
  await build({
    entryPoints: names.map((name) => join("test", name)),
    alias: { fixtures },
    outdir: folder,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    format: "esm",
    platform: "node",
    sourcemap: "inline",
  });
  const bundles = names.map((name) => join(folder, name));
  const run = spawnSync(process.execPath, ["--enable-source-maps", "--test", ...bundles], {
    stdio: "inherit",
  });
  process.exitCode = run.status ?? 1;
} finally {
  rmSync(folder, { recursive: true });
}
