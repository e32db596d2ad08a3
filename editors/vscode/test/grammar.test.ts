// The TextMate grammar, on the places where the language is easy to misread and on every shipped file.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scope } from "./tokens";

const KEY = "support.type.property-name";
const NAME = "variable.other.readwrite";

/** Source with one part between « and », and the scope that all of that part must have. */
const CASES: [string, string][] = [
  ["«recipe» a : b {}", "storage.type"],
  ["model «qwen3.5-397b» : base {}", "entity.name.type"],
  ["recipe a : b, «c-1» {}", "entity.other.inherited-class"],
  ['for n in [1] { band "tp\\(«n»)" {} }', NAME],
  ["for n in «sizes» { }", NAME],
  ["for n «in» sizes if n > 1 { }", "keyword.operator.word"],
  ["«model» = dsr1", KEY],
  ["«model».path = 'a'", KEY],
  ["flags { «skip» = true }", KEY],
  ["flags { «skip-tokenizer-init» = true }", KEY],
  ["«when» { a = 1 }", KEY],
  ["«skip» conc > 32, 'why'", "keyword.control"],
  ["when «eval» { }", "variable.language"],
  ["when «band» == 'x' { }", "variable.language"],
  ["when a { } «else» { }", "keyword.control"],
  ["when a { } else «when» b { }", "keyword.control"],
  ["«prefill», decode { }", KEY],
  ["a = { b = 1, «c» = 2 }", KEY],
  ["a = [{ «b» = 1 }]", KEY],
  ['flags.«"a.b"» = 1', KEY],
  ["parallel = «tp»(8)", "support.function"],
  ["parallel = tp(8, «dp-attention» = true)", "variable.parameter"],
  ["conc = 64«..»512", "keyword.operator"],
  ["conc = 64..«512»", "constant.numeric"],
  ["memory = «0.82»", "constant.numeric"],
  ["topology = «1p3d»", "constant.other.shape"],
  ["a = «conc-1»", NAME],
  ["a = conc «-» 1", "keyword.operator"],
  ["a = «in-flight»", NAME],
  ["a = if b then 1\n  «else» 2", "keyword.control"],
  ["a = «super» / 4", "variable.language"],
  ["let «golden» = null", "variable.other.definition"],
  ["unset «band» x", "storage.type"],
  ["allow «world-size», 'why'", "constant.other.rule"],
  ['a = "«# 😀 中文»"', "string.quoted.double"],
  ["a = '«\\(raw)»'", "string.quoted.single"],
  ['a = "\\(max(1, 2))« after»"', "string.quoted.double"],
  ['a = "«\\"»"', "constant.character.escape"],
  ['a = "«\\q»"', "invalid.illegal.escape"],
  ['a = "unclosed\n«b» = 1', KEY],
  ['a = [1, «# "one" {»\n]', "comment.line.number-sign"],
];

for (const [marked, expected] of CASES) {
  test(`${JSON.stringify(marked)} is ${expected}`, async () => {
    const { scopes } = await scope(marked.replace(/[«»]/g, ""));
    assert.deepEqual([...new Set(scopes.slice(marked.indexOf("«"), marked.indexOf("»") - 1))], [expected]);
  });
}

/** What can be told from tidy source without the grammar: a pattern's group, and how its scope starts. */
const EXPECTED: [RegExp, string][] = [
  [/^ *(model|hardware|profile|recipe|band|variant|rule|let) [\w~]/dgm, "storage.type"],
  [/^ *(?:model|hardware|profile|recipe|band|variant|rule) ([\w.-]+)/dgm, "entity.name.type"],
  [/^ *[a-z]+ [\w.-]+ : ([\w.-]+)/dgm, "entity.other.inherited-class"],
  [/^ *(import|for|when|unset|require|skip|allow) [\w~(]/dgm, "keyword.control"],
  [/(?:^|[{;]) *([\w-]+)[\w.-]* (?:= |\{)/dgm, KEY],
  [/= (\d+(?:\.\d+)?)(?![\w.-])/dg, "constant.numeric"],
  [/= (true|false|null)(?![\w-])/dg, "constant.language"],
  [/([\w-]+)\(/dg, "support.function"],
];
const COMMENT_OR_STRING = /#.*|'[^'\n]*'|"(?:\\\((?:"[^"\n]*"|[^")\n])*\)|\\.|[^"\\\n])*"/g;

for (const folder of ["../../examples", "../../recipes"]) {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".recipe"));
  test(`${folder} has files`, () => assert.ok(files.length > 0));
  for (const path of files.map((name) => join(folder, name))) {
    test(path, () => checkFile(readFileSync(path, "utf8")));
  }
}

async function checkFile(text: string): Promise<void> {
  const { scopes, open } = await scope(text);
  assert.equal(open, 0, "the grammar ends inside a block, group or string");
  const expect = (start: number, end: number, wanted: RegExp): void => {
    const wrong = scopes.slice(start, end).find((found) => !wanted.test(found));
    const line = text.slice(0, start).split("\n").length;
    assert.equal(wrong, undefined, `line ${line}: ${text.slice(start, end)} is ${wrong}, not ${wanted}`);
  };
  const code = text.replace(COMMENT_OR_STRING, (found, start: number) => {
    const end = start + found.length;
    if (found.startsWith("#")) {
      expect(start, end, /^comment/);
    } else {
      const quoted = new RegExp(`^string|^${KEY}`);
      expect(start, start + 1, quoted);
      expect(end - 1, end, quoted);
    }
    return "~".repeat(found.length);
  });
  for (const { 0: found, index } of code.matchAll(/[^\s~]+/g)) {
    expect(index, index + found.length, /^(?!source|comment|string|invalid)/);
  }
  for (const [pattern, wanted] of EXPECTED) {
    for (const match of code.matchAll(pattern)) {
      const [start, end] = match.indices?.[1] ?? [0, 0];
      expect(start, end, new RegExp(`^${wanted}`));
    }
  }
}
