// Puts what the package ships into place: the bundled client, the generated schemas and the licence.

import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { buildSync } from "esbuild";

buildSync({
  entryPoints: ["src/extension.ts"],
  outfile: "dist/extension.js",
  bundle: true,
  minify: true,
  platform: "node",
  external: ["vscode"],
});

// The manifest is the list, so a schema that it promises and the repository lacks fails the build.
const { contributes } = JSON.parse(readFileSync("package.json", "utf8"));
mkdirSync("dist/schema", { recursive: true });
for (const { url } of [...contributes.yamlValidation, ...contributes.tomlValidation]) {
  copyFileSync(`../../schema/${basename(url)}`, url);
}
copyFileSync("../../LICENSE", "LICENSE");
