// The webview panel that shows the graphs of one function, and updates them when the analysis
// changes.

import * as vscode from 'vscode';

import type { CommandRegistry } from '../commands';
import { getCursorPosition, openLocation } from '../navigation';
import * as protocol from '../protocol';
import { createUpdateScheduler } from '../scheduler';
import { type ServerManager, isSourceDocument } from '../server-manager';
import { type GraphKind, type RenderMessage, type WebviewMessage, graphTitles } from './messages';

const UPDATE_DELAY_MS = 30;

class GraphPanel {
  private readonly panel: vscode.WebviewPanel;
  private graph: protocol.GraphResult | undefined;
  /** The column of the last active text editor. Links open there, so the graph stays visible. */
  private sourceColumn: vscode.ViewColumn | undefined;
  private readonly scheduleUpdate = createUpdateScheduler(
    () => this.updateGraph(),
    UPDATE_DELAY_MS,
  );

  constructor(
    extensionUri: vscode.Uri,
    private readonly servers: ServerManager,
    private graphParams: { kind: GraphKind; function: protocol.FunctionKey },
    onClose: () => void,
  ) {
    const showOptions = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const localResourceRoots = ['dist', 'media'].map((directory) =>
      vscode.Uri.joinPath(extensionUri, directory),
    );
    this.panel = vscode.window.createWebviewPanel('hotlens.graph', 'Hotlens', showOptions, {
      enableScripts: true,
      localResourceRoots,
    });
    this.panel.webview.html = createWebviewHtml(this.panel.webview, extensionUri);
    const listeners = vscode.Disposable.from(
      this.panel.webview.onDidReceiveMessage((message: WebviewMessage) =>
        this.handleMessage(message),
      ),
      servers.onDidChangeAnalysis(this.scheduleUpdate),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (isSourceDocument(document)) this.scheduleUpdate();
      }),
    );
    this.panel.onDidDispose(() => {
      listeners.dispose();
      onClose();
    });
  }

  showGraph(functionKey: protocol.FunctionKey, kind = this.graphParams.kind): void {
    this.sourceColumn = vscode.window.activeTextEditor?.viewColumn ?? this.sourceColumn;
    this.graphParams = { kind, function: functionKey };
    this.panel.reveal(undefined, true);
    this.scheduleUpdate();
  }

  private async handleMessage(message: WebviewMessage): Promise<void> {
    const link =
      'id' in message ? this.graph?.links.find(({ id }) => id === message.id) : undefined;
    if (message.type === 'openSource') {
      const viewColumn = this.sourceColumn ?? vscode.ViewColumn.One;
      if (link) await openLocation(link.location, { viewColumn, preserveFocus: true });
      return;
    }
    const kind = message.type === 'selectKind' ? message.kind : this.graphParams.kind;
    this.graphParams = { kind, function: link?.function ?? this.graphParams.function };
    this.scheduleUpdate();
  }

  private async updateGraph(): Promise<void> {
    const { graphParams } = this;
    const server = this.servers.getServer(vscode.Uri.parse(graphParams.function.uri));
    const graph = (await server?.trySendRequest(protocol.graphRequest, graphParams)) ?? undefined;
    if (!isActivePanel(this)) return;
    this.graph = graph;
    const renderMessage: RenderMessage = {
      kind: graphParams.kind,
      title: graph?.title ?? graphTitles[graphParams.kind],
      notes: graph?.notes ?? ['The function no longer exists in the build.'],
      dot: graph?.dot,
      links:
        graph?.links.map((link) => ({ id: link.id, isFunction: link.function !== null })) ?? [],
    };
    this.panel.title = renderMessage.title;
    await this.panel.webview.postMessage(renderMessage);
  }
}

let activePanel: GraphPanel | undefined;

function isActivePanel(panel: GraphPanel): boolean {
  return activePanel === panel;
}

/** The HTML contains no project data. Graphviz is WebAssembly and requires `wasm-unsafe-eval`. */
function createWebviewHtml(webview: vscode.Webview, extensionUri: vscode.Uri): string {
  const getResourceUri = (path: string): string =>
    webview.asWebviewUri(vscode.Uri.joinPath(extensionUri, path)).toString();
  const tabs = Object.entries(graphTitles).map(
    ([kind, name]) => `<button role="tab" data-kind="${kind}">${name}</button>`,
  );
  const policy = [
    "default-src 'none'",
    `style-src ${webview.cspSource}`,
    `script-src ${webview.cspSource} 'wasm-unsafe-eval'`,
  ].join('; ');
  return `<!doctype html>
    <html lang="en">
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <link rel="stylesheet" href="${getResourceUri('media/graph.css')}">
    <nav>
      <span role="tablist">${tabs.join('')}</span>
      <button data-zoom="out" aria-label="Zoom out">−</button>
      <button data-zoom="in" aria-label="Zoom in">+</button>
      <button data-zoom="fit">Fit</button>
    </nav>
    <main></main>
    <footer></footer>
    <script src="${getResourceUri('dist/page.js')}"></script>
    </html>`;
}

export function registerGraphCommands(
  extensionUri: vscode.Uri,
  servers: ServerManager,
  commands: CommandRegistry,
): void {
  const showGraph = (functionKey: protocol.FunctionKey, kind?: GraphKind): void => {
    activePanel ??= new GraphPanel(
      extensionUri,
      servers,
      { kind: 'flow', function: functionKey },
      () => {
        activePanel = undefined;
      },
    );
    activePanel.showGraph(functionKey, kind);
  };
  // The command of the server's code lenses.
  commands.registerCommand('showFunction', showGraph);
  for (const [name, kind] of [
    ['Flow', 'flow'],
    ['Inlining', 'inlining'],
    ['Calls', 'calls'],
  ] as const) {
    commands.registerEditorCommand(`show${name}`, async (editor, server) => {
      const graph = await server.trySendRequest(protocol.graphRequest, {
        kind,
        ...getCursorPosition(editor),
      });
      if (!graph) throw new Error('The cursor is not in a function that the build compiles.');
      showGraph(graph.function, kind);
    });
  }
}
