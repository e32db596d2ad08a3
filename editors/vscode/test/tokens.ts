// Runs the grammar with the engine that VS Code uses.

import { readFileSync } from "node:fs";
import { loadWASM, OnigScanner, OnigString } from "vscode-oniguruma";
import { INITIAL, parseRawGrammar, Registry } from "vscode-textmate";

const GRAMMAR = "syntaxes/recipe.tmLanguage.json";

const grammar = new Registry({
  onigLib: loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"))).then(() => ({
    createOnigScanner: (patterns: string[]) => new OnigScanner(patterns),
    createOnigString: (text: string) => new OnigString(text),
  })),
  loadGrammar: async () => parseRawGrammar(readFileSync(GRAMMAR, "utf8"), GRAMMAR),
}).loadGrammar("source.recipe");

export interface Scoped {
  /** The innermost scope of each UTF-16 unit of the text, without the final `.recipe`. */
  scopes: string[];
  /** How many blocks, groups or strings the grammar thinks are open at the end. */
  open: number;
}

export async function scope(text: string): Promise<Scoped> {
  const loaded = await grammar;
  if (!loaded) {
    throw new Error(`${GRAMMAR} did not load`);
  }
  const scopes: string[] = [];
  let state = INITIAL;
  for (const line of text.split("\n")) {
    const { tokens, ruleStack } = loaded.tokenizeLine(line, state);
    for (let column = 0; column <= line.length; column++) {
      const token = tokens.find(({ endIndex }) => column < endIndex);
      scopes.push(token?.scopes.at(-1)?.replace(/\.recipe$/, "") ?? "source");
    }
    state = ruleStack;
  }
  return { scopes, open: state.depth - 1 };
}
