// Renders line hotness in the gutter, the line background and the overview ruler. All levels share
// one hue and differ in width and intensity, so they are distinguishable without color vision.

import * as vscode from 'vscode';

import * as protocol from './protocol';
import { createUpdateScheduler } from './scheduler';
import { type ServerManager, isSourceDocument } from './server-manager';
import { CONFIGURATION_SECTION, getSettings } from './settings';

/** Excludes `warm`, because a gutter icon prevents setting a breakpoint by clicking the gutter. */
const HOTNESS_LEVELS = ['hot', 'hottest'] as const;
type Hotness = (typeof HOTNESS_LEVELS)[number];

const GUTTER_BARS: Record<Hotness, { width: number; lightColor: string; darkColor: string }> = {
  hot: { width: 4, lightColor: '#dd7017', darkColor: '#e58a33' },
  hottest: { width: 9, lightColor: '#b84400', darkColor: '#ffb35c' },
};

function createGutterBar(width: number, color: string): vscode.ThemableDecorationRenderOptions {
  const bar = `<rect x="${14 - width}" width="${width}" height="16" fill="${color}"/>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">${bar}</svg>`;
  return {
    gutterIconPath: vscode.Uri.parse(`data:image/svg+xml;base64,${btoa(svg)}`),
    gutterIconSize: 'cover',
  };
}

function createDecorationType(hotness: Hotness): vscode.TextEditorDecorationType {
  const isEnabled = (key: string): boolean => getSettings().get(`heat.${key}`, true);
  const options: vscode.DecorationRenderOptions = {
    isWholeLine: true,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    overviewRulerLane: vscode.OverviewRulerLane.Left,
  };
  if (isEnabled('background')) {
    options.backgroundColor = new vscode.ThemeColor(`hotlens.${hotness}Background`);
  }
  if (isEnabled('ruler')) {
    options.overviewRulerColor = new vscode.ThemeColor(`hotlens.${hotness}Ruler`);
  }
  if (isEnabled('gutter') && !vscode.debug.activeDebugSession) {
    const { width, lightColor, darkColor } = GUTTER_BARS[hotness];
    options.light = createGutterBar(width, lightColor);
    options.dark = createGutterBar(width, darkColor);
  }
  return vscode.window.createTextEditorDecorationType(options);
}

export function registerHeatDecorations(servers: ServerManager): vscode.Disposable {
  let decorationTypes: [Hotness, vscode.TextEditorDecorationType][] = [];
  const disposeDecorationTypes = (): void => {
    for (const [, decorationType] of decorationTypes) decorationType.dispose();
  };
  const decorateEditor = async (editor: vscode.TextEditor): Promise<void> => {
    const { uri, version } = editor.document;
    const params = { textDocument: { uri: uri.toString() } };
    const heatRanges = await servers.getServer(uri)?.trySendRequest(protocol.heatRequest, params);
    if (editor.document.version !== version) return;
    for (const [hotness, decorationType] of decorationTypes) {
      const editorRanges = (heatRanges ?? [])
        .filter((range) => range.tone === hotness)
        .map(({ line, lines: lineCount }) => new vscode.Range(line, 0, line + lineCount - 1, 0));
      editor.setDecorations(decorationType, editorRanges);
    }
  };
  const scheduleUpdate = createUpdateScheduler(async () => {
    const editors = vscode.window.visibleTextEditors.filter((editor) =>
      isSourceDocument(editor.document),
    );
    if (decorationTypes.length > 0) await Promise.all(editors.map(decorateEditor));
  });
  const recreateDecorationTypes = (): void => {
    disposeDecorationTypes();
    const levels = getSettings().get('heat.enabled') ? HOTNESS_LEVELS : [];
    decorationTypes = levels.map((hotness) => [hotness, createDecorationType(hotness)]);
    scheduleUpdate();
  };
  recreateDecorationTypes();
  return vscode.Disposable.from(
    { dispose: disposeDecorationTypes },
    servers.onDidChangeAnalysis(scheduleUpdate),
    vscode.debug.onDidChangeActiveDebugSession(recreateDecorationTypes),
    vscode.window.onDidChangeVisibleTextEditors(scheduleUpdate),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (isSourceDocument(document)) scheduleUpdate();
    }),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration(`${CONFIGURATION_SECTION}.heat`)) recreateDecorationTypes();
    }),
  );
}
