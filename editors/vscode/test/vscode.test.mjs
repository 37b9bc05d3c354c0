import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { Editor, installExtensions, waitUntil } from './editor.mjs';
import { Project } from './project.mjs';

const MAIN_SOURCE = 'src/main.c';
const EXPECTED_TABLE_ADD_LINE = 'table_add(key: mix(key: i) → 1.0k inlined) → 1.0k not inlined;';

let installation;
before(async () => {
  installation = await installExtensions();
});
after(() => fs.rmSync(installation.home, { recursive: true }));

function createCBasicProject(name) {
  return new Project(fs.mkdtempSync(path.join(installation.home, 'project-')), 'c_basic', name);
}

async function startEditor(context, target, file, options) {
  const editor = await Editor.start(installation, target, file, options);
  context.after(() => editor.stop());
  return editor;
}

/** Returns the sorted numbers of the lines that have a heat icon in the gutter. */
async function getHotLineNumbers({ page }) {
  return page.evaluate(() => {
    const getTop = (element) => Math.round(element.getBoundingClientRect().top);
    const iconTops = [
      ...document.querySelectorAll('.glyph-margin-widgets [class*=TextEditorDecorationType]'),
    ].map(getTop);
    const lineNumberElements = [...document.querySelectorAll('.line-numbers')].filter((element) =>
      iconTops.includes(getTop(element)),
    );
    return lineNumberElements.map((element) => Number(element.textContent)).sort((a, b) => a - b);
  });
}

test("inlay hints coexist with clangd's, and update after new profiles, edits and saves", async (context) => {
  const project = createCBasicProject();
  project.editFile(MAIN_SOURCE, (text) =>
    text.replace('    table_add(mix', '\t/*é😀*/table_add(mix').replaceAll('\n', '\r\n'),
  );
  project.buildWithCMake().recordProfile(1000);
  const editor = await startEditor(context, project.root, project.resolvePath(MAIN_SOURCE));
  const { page } = editor;
  await editor.waitForLine(`/*é😀*/${EXPECTED_TABLE_ADD_LINE}`);
  await editor.waitForText('.statusbar-item', 'default.profraw, 100% matched');
  await editor.waitForText(
    '.codelens-decoration',
    '1.0k calls',
    'of all line executions',
    'inlined into main',
  );

  await editor.goToLine(28, 12);
  await editor.runCommand('Show or Focus Hover');
  await editor.waitForText('.monaco-hover', 'Not inlined:', 'src/table.c:7', 'function table_add');
  await page.keyboard.press('Escape');

  project.recordProfile(52_000);
  await editor.waitForLine('do { ▇ 249k');
  project.recordProfile(1000);
  await editor.waitForLine('do { ▇ 2.9k');
  await waitUntil(async () =>
    assert.deepEqual((await getHotLineNumbers(editor)).slice(0, 2), [7, 8]),
  );

  await editor.goToLine(1);
  await page.keyboard.press('Enter');
  await waitUntil(async () =>
    assert.deepEqual((await getHotLineNumbers(editor)).slice(0, 2), [8, 9]),
  );
  await editor.waitForLine(`/*é😀*/${EXPECTED_TABLE_ADD_LINE}`);
  await editor.goToLine(32, 7);
  await page.keyboard.type('/**/');
  await editor.waitForLine('/**/sum += table_get(key: mix(key: sum));');
  await page.keyboard.press('Control+s');
  await editor.waitForLine('/**/sum += table_get(key: mix(key: sum)); ▃ 10');

  await editor.runCommand('Hotlens: Toggle Call Hints');
  await editor.waitForLine('/*é😀*/table_add(key: mix(key: i) inlined) not inlined;');
  await editor.runCommand('Hotlens: Toggle Heat');
  await waitUntil(async () => assert.deepEqual(await getHotLineNumbers(editor), []));

  await editor.goToLine(1);
  await editor.runCommand('Hotlens: Go to Next Hot Spot');
  await editor.waitForCursor('main.c', 9);
  await editor.runCommand('Hotlens: Restart Server');
  await waitUntil(async () => {
    await editor
      .locateSpan('table_add(', 'not inlined')
      .click({ modifiers: ['Control'], delay: 300, timeout: 2000 });
    assert.match((await editor.getTexts('.tab.active')).join(), /table\.c/);
  });
  await editor.waitForCursor('table.c', 7);
});

test('a CMake project without compile commands shows estimates, then execution counts', async (context) => {
  const project = createCBasicProject().addCMakeLists();
  const editor = await startEditor(context, project.root, project.resolvePath(MAIN_SOURCE));
  const { page } = editor;
  await editor.waitForText('.view-line', 'table_add(', 'not inlined', '~');
  await editor.waitForText('.statusbar-item', 'no profile');
  assert.deepEqual(fs.readdirSync(project.root).sort(), ['CMakeLists.txt', 'include', 'src']);

  await page.locator('.statusbar-item', { hasText: 'no profile' }).click();
  await page.getByRole('button', { name: 'Build with Instrumentation' }).click();
  await editor.waitForText('.xterm-rows', 'cmake -B build');
  await editor.saveScreenshot('cmake-estimates');
  await page.keyboard.type(' && hotlens record build/app\n');
  await editor.waitForText('.statusbar-item', 'the last recording', '100% matched');
  await editor.waitForText('.view-line', 'table_add(', '→ 1.0k inlined', '→ 1.0k not inlined');
  await editor.saveScreenshot('cmake-counts');
});

test('a cargo workspace shows estimates, then recorded execution counts', async (context) => {
  const project = new Project(
    fs.mkdtempSync(path.join(installation.home, 'project-')),
    'rust_workspace',
  );
  const editor = await startEditor(context, project.root, project.resolvePath('money/src/lib.rs'));
  await editor.waitForText('.view-line', 'for value in values', '~');
  await editor.runCommand('Hotlens: Record a Profile');
  await editor.waitForText('.quick-input-message', 'run, test or bench');
  await editor.page.keyboard.press('Enter');
  await editor.waitForText('.view-line', 'pub fn round_up', '▇ 10k');
});

test('an empty ranking reports the missing data', async (context) => {
  const project = createCBasicProject().buildWithCMake().recordProfile(1000);
  project.editFile(MAIN_SOURCE, () => '#error broken\n');
  const editor = await startEditor(context, project.root, project.resolvePath('src/table.c'));
  await editor.waitForText('.view-line', 'void table_add', '1.0k');
  await editor.page.locator('.activitybar [aria-label^="Hotlens"]').first().click();
  await editor.waitForText('.sidebar .pane', 'MISSED INLINES', 'whose analysis failed');
  assert.doesNotMatch((await editor.getTexts('.sidebar .pane')).join(), /None\./);
});

test('the sidebar shows rankings, and selects and compares profiles', async (context) => {
  const project = createCBasicProject()
    .buildWithCMake()
    .recordProfile(3000, 'old/first.profraw')
    .recordProfile(1000);
  const editor = await startEditor(context, project.root, project.resolvePath(MAIN_SOURCE));
  const { page } = editor;
  const rowSelector = '.sidebar .monaco-list-row';
  await page.locator('.activitybar [aria-label^="Hotlens"]').first().click();
  await editor.waitForText(rowSelector, '%', 'digits', '1.0k calls');
  await editor.waitForText(rowSelector, '1.0k mix', 'from main', 'inlined');
  await editor.waitForText(
    rowSelector,
    '1.0k table_add',
    'from main',
    'no definition in this unit',
  );
  await editor.locateSidebarRow(/table_add\s*from main/).click();
  await editor.waitForCursor('main.c', 28);

  await editor.locateSidebarRow('first.profraw').getByRole('checkbox').click();
  await editor.waitForText(rowSelector, '4.0k mix', 'from main');
  await editor.locateSidebarRow('default.profraw').getByRole('checkbox').click();
  await editor.waitForText(rowSelector, '3.0k mix', 'from main');
  await editor.locateSidebarRow('default.profraw').hover();
  await editor.locateSidebarRow('default.profraw').getByLabel('Set as Baseline').click();
  await editor.waitForText('.view-line', 'static unsigned mix', '3.0k ▲3×');
  await editor.runCommand('Hotlens: Clear the Baseline');
  await editor.runCommand('Hotlens: Follow the Newest Profile');
  await editor.waitForLine(EXPECTED_TABLE_ADD_LINE);

  await editor.goToLine(8);
  await editor.runCommand('Hotlens: Show Callers by Count');
  await editor.waitForText(rowSelector, 'main', '1.0k calls, inlined');

  await editor.runCommand('Hotlens: Record a Profile');
  await page.getByPlaceholder('./build/app').fill('./build/app "7000"');
  await page.keyboard.press('Enter');
  await editor.waitForText('.statusbar-item', 'the last recording');
  await editor.waitForText(rowSelector, 'main', '7.1k calls, inlined');
  await editor.runCommand('Hotlens: Doctor');
  await editor.waitForText('.view-line', 'the last recording: active');
});

test('graphs update and link to the source, and a what-if build shows its result', async (context) => {
  const project = createCBasicProject().buildWithCMake().recordProfile(1000);
  const editor = await startEditor(context, project.root, project.resolvePath(MAIN_SOURCE));
  const locateGraphElement = (text) =>
    editor.webview.locator('.node, .edge', { hasText: text }).first();
  await editor.page.locator('.codelens-decoration a', { hasText: /^1\scall/ }).click();
  await locateGraphElement('4%').or(locateGraphElement('20%')).first().waitFor();
  await locateGraphElement('largest = i').click();
  await editor.waitForCursor('main.c', 34);
  project.recordProfile(3000);
  await editor.webview.locator('.node', { hasText: /600\s+34 largest/ }).waitFor();

  await editor.webview.getByRole('tab', { name: 'Inline tree' }).click();
  await locateGraphElement(/table_add\s+not inlined: no definition/).waitFor();
  await editor.webview.getByRole('tab', { name: 'Call graph' }).click();
  await locateGraphElement(/table_add\s+3.0k calls/).dblclick();
  await editor.waitForText('.tab', 'Calls around table_add');
  await editor.waitForCursor('table.c', 7);

  await editor.page.locator('.tab', { hasText: 'Calls around' }).click({ button: 'middle' });
  await editor.page.locator('.tab', { hasText: 'main.c' }).click();
  await editor.goToLine(29, 26);
  await editor.runCommand('Hotlens: What If');
  await editor.page
    .locator('.quick-input-list .monaco-list-row', { hasText: 'force inline' })
    .click();
  await editor.webview.getByText('digits: not inlined → inlined').waitFor();
});

test('no process starts before trust is granted, then each folder has a server', async (context) => {
  const first = createCBasicProject();
  const second = createCBasicProject('second');
  // The compiler cannot write to the project, so the log is in the parent directory.
  const spy = first.resolvePath('spy');
  const log = first.resolvePath('../spy.log');
  fs.writeFileSync(spy, `#!/bin/sh\necho "$*" >>'${log}'\nexec clang-22 "$@"\n`, { mode: 0o755 });
  first.buildWithCompileCommands(spy).recordProfile(1000);
  second.buildWithCompileCommands().recordProfile(5000);
  fs.writeFileSync(second.resolvePath('hotlens.toml'), '[hints]\ninlining = false');
  const workspace = first.resolvePath('both.code-workspace');
  const folders = [first, second].map(({ root }) => ({ path: root }));
  fs.writeFileSync(
    workspace,
    JSON.stringify({ folders, settings: { 'hotlens.server.path': spy } }),
  );

  const editor = await startEditor(context, workspace, first.resolvePath(MAIN_SOURCE), {
    enableWorkspaceTrust: true,
  });
  await editor.waitForText('.statusbar-item', 'Hotlens: not trusted');
  await editor.runCommand('Hotlens: Record a Profile');
  await editor.waitForText(
    '.notification-list-item',
    'The server is disabled until this workspace is trusted',
  );
  await editor.runCommand('Hotlens: Restart Server');
  await editor.page.locator('.statusbar-item', { hasText: 'not trusted' }).click();
  const trustButton = editor.page.getByRole('button', { name: /^Trust\b/ }).first();
  await trustButton.waitFor();
  assert.ok(!fs.existsSync(log));

  await trustButton.click();
  await editor.page.keyboard.press('Escape');
  await editor.selectQuickOpenItem(first.resolvePath(MAIN_SOURCE), 'main.c');
  // The assertion omits clangd's hints, because the companion may not start when trust is granted.
  await editor.waitForText('.view-line', 'table_add(', 'i) → 1.0k inlined) → 1.0k not inlined;');
  assert.doesNotMatch(fs.readFileSync(log, 'utf8'), /^lsp/m);
  await editor.selectQuickOpenItem(second.resolvePath(MAIN_SOURCE), 'second');
  await editor.waitForText('.view-line', 'table_add(', 'i) → 5.0k) → 5.0k;');
});

test('markup in symbol names and paths is escaped', async (context) => {
  const name = '<script>alert(1)</script>`[x](command:workbench.action.quit)$(zap)&lt;\\N';
  const project = createCBasicProject();
  project.editFile('src/table.h', (text) =>
    text.replace('table_add(unsigned key)', `$& __asm__(${JSON.stringify(name)})`),
  );
  project.editFile('src/table.c', (text) => text.replace('slot_of(key)', 'slot_of($&)'));
  fs.renameSync(
    project.resolvePath('src/table.c'),
    project.resolvePath('src/<b>`[y](command:z).c'),
  );
  project.buildWithCompileCommands().recordProfile(1000, '<img src=x>[p](command:q)$(bug).profraw');
  const editor = await startEditor(context, project.root, project.resolvePath(MAIN_SOURCE));
  const { page } = editor;
  await editor.waitForText('.statusbar-item', '<img src=x>[p](command:q)$(bug).profraw');
  await editor.waitForLine(EXPECTED_TABLE_ADD_LINE);

  await editor.goToLine(28, 6);
  await editor.runCommand('Show or Focus Hover');
  await editor.waitForText('.monaco-hover', name, 'src/<b>`[y](command:z).c:7');
  assert.equal(
    await page.locator('.monaco-hover').locator('script, img, a[data-href^="command:"]').count(),
    0,
  );
  await page.keyboard.press('Escape');

  await page.locator('.activitybar [aria-label^="Hotlens"]').first().click();
  await editor.waitForText('.sidebar .monaco-list-row', name, 'from main');
  await editor.runCommand('Hotlens: Show Inline Tree');
  await editor.webview.locator('.node', { hasText: name }).waitFor();
  assert.equal(await editor.webview.locator('main').locator('script, a').count(), 0);
  await editor.selectQuickOpenItem('table.h', 'table.h');
  await editor.waitForText(
    '.codelens-decoration',
    'inlined into',
    '`[x](command:workbench.action.quit)$(zap)',
  );
});
