// Starts `recipec lsp`. Every feature but highlighting comes from that server.

import { commands, window, workspace, type ExtensionContext } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    commands.registerCommand("recipec.restart", restart),
    workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("recipec.path")) {
        await restart();
      }
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.stop();
  }
}

async function restart(): Promise<void> {
  await deactivate();
  const command = workspace.getConfiguration("recipec").get<string>("path") || "recipec";
  // Other schemes, such as the old side of a git diff, would be checked as if they were on disk.
  const documentSelector = ["recipe", "yaml"].map((language) => ({ scheme: "file", language }));
  client = new LanguageClient("recipec", "recipec", { command, args: ["lsp"] }, { documentSelector });
  try {
    await client.start();
  } catch {
    void window.showErrorMessage(`Could not run "${command} lsp". Install recipec, or set recipec.path.`);
  }
}
