// The views that rank functions, hot spots, hot calls and missed inlines.

import * as vscode from 'vscode';

import { createOpenCommand } from '../navigation';
import { describeEmptyResult } from '../omissions';
import * as protocol from '../protocol';
import { createUpdateScheduler } from '../scheduler';
import { type ServerManager, isSourceDocument } from '../server-manager';
import { ListView } from './list-view';

const MAX_ROW_COUNT = 50;
/** Rankings cover the whole project, so requests are throttled to leave CPU time for hints. */
const UPDATE_DELAY_MS = 150;
/** U+2007 is as wide as a digit, so padding with it aligns the labels. */
const FIGURE_SPACE = '\u2007';
const EN_SPACE = '\u2002';

function createTreeItem({
  figure: value,
  label,
  detail,
  location,
}: protocol.RankingRow): vscode.TreeItem {
  const relativePath = vscode.workspace.asRelativePath(vscode.Uri.parse(location.uri));
  const locationText = `${relativePath}:${location.range.start.line + 1}`;
  const item = new vscode.TreeItem(value.padStart(4, FIGURE_SPACE) + EN_SPACE + label);
  item.description = detail;
  item.tooltip = [label, detail, locationText].filter(Boolean).join('\n');
  item.command = createOpenCommand(location, { preserveFocus: true });
  return item;
}

export function registerRankingViews(servers: ServerManager): vscode.Disposable {
  const lists = protocol.rankingKinds.map((kind) => ({
    kind,
    list: new ListView(`hotlens.${kind}`),
  }));

  const scheduleUpdate = createUpdateScheduler(async () => {
    if (!lists.some(({ list }) => list.view.visible)) return;
    const rankings = await servers.currentServer?.trySendRequest(protocol.hotSpotsRequest, {
      limit: MAX_ROW_COUNT,
    });
    const status = servers.currentServer?.status;
    const emptyText = describeEmptyResult('None.', status, rankings?.omissions);
    const sortDescription = status?.time ? 'by time' : 'by line execution count';
    for (const { kind, list } of lists) {
      const rows = rankings?.[kind];
      list.view.description = kind === 'functions' ? sortDescription : undefined;
      list.setItems(rows?.map(createTreeItem) ?? []);
      list.view.message = rows?.length === 0 ? emptyText : undefined;
    }
  }, UPDATE_DELAY_MS);
  return vscode.Disposable.from(
    ...lists.flatMap(({ list }) => [list, list.view.onDidChangeVisibility(scheduleUpdate)]),
    servers.onDidChangeAnalysis(scheduleUpdate),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (isSourceDocument(document)) scheduleUpdate();
    }),
  );
}
