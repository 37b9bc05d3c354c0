// Drives VS Code, as code-server in Chromium. Assertions read the rendered DOM.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

import { createVSIX } from '@vscode/vsce';
import { build } from 'esbuild';
import { chromium } from 'playwright-core';

/** Long enough for a loaded machine. No test asserts on elapsed time. */
const TIMEOUT_MS = Number(process.env.HOTLENS_TEST_TIMEOUT_MS ?? 180_000);
/** Each poll reads the DOM, which competes with the editor for CPU time. */
const POLL_INTERVAL_MS = 200;
const DEFAULT_SETTINGS = {
  'workbench.startupEditor': 'none',
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'chat.disableAIFeatures': true,
  'files.autoSave': 'off',
  'editor.quickSuggestions': { other: 'off' },
  'editor.minimap.enabled': false,
  'editor.stickyScroll.enabled': false,
  'security.workspace.trust.startupPrompt': 'never',
  // The DOM renderer, whose text the tests can read.
  'terminal.integrated.gpuAcceleration': 'off',
  'companion.command': 'clangd-19',
};

function requireEnvironmentVariable(variable) {
  return process.env[variable] ?? assert.fail(`${variable} is not set; use tests/run`);
}

/** Polls until `check` no longer throws. Rethrows the last error after `TIMEOUT_MS`. */
export async function waitUntil(check) {
  const deadline = Date.now() + TIMEOUT_MS;
  while (true) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(POLL_INTERVAL_MS);
  }
}

/** Removes the zero-width characters and the padding that VS Code adds around inlay hints. */
function normalizeWhitespace(text) {
  return text
    .replace(/[\u200b\u200c]/g, '')
    .replace(/\s+/g, ' ')
    .trim();
}

/** Matches `text` literally, except that a space matches any whitespace: VS Code renders U+00A0. */
function createTextPattern(text) {
  const escaped = text.replace(/[^\w ]/gu, (character) =>
    character < '\x80' ? `\\${character}` : character,
  );
  return new RegExp(escaped.replaceAll(' ', '\\s'));
}

/** Returns the arguments of `spawn` or `execFileSync` that run code-server. */
function createCodeServerCommand(home, codeServerArguments) {
  const xdgDirectories = ['CACHE', 'CONFIG', 'DATA', 'STATE'].map((kind) => [
    `XDG_${kind}_HOME`,
    path.join(home, kind),
  ]);
  const env = {
    ...process.env,
    ...Object.fromEntries(xdgDirectories),
    EXTENSIONS_GALLERY: '{}',
    CC: 'clang-22',
  };
  return [
    requireEnvironmentVariable('CODE_SERVER_NODE'),
    [
      requireEnvironmentVariable('CODE_SERVER'),
      '--user-data-dir',
      path.join(home, 'user'),
      ...codeServerArguments,
    ],
    { env },
  ];
}

/** Installs the packaged extension, and a companion extension that starts clangd. */
export async function installExtensions() {
  const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'hotlens-')));
  const companionDirectory = path.join(home, 'companion');
  const companionVsix = path.join(home, 'companion.vsix');
  const extensionsDirectory = path.join(home, 'extensions');
  const entryPoints = [path.join(import.meta.dirname, 'companion/extension.mjs')];
  await build({
    entryPoints,
    outdir: companionDirectory,
    bundle: true,
    platform: 'node',
    external: ['vscode'],
  });
  const manifest = {
    name: 'companion',
    publisher: 'hotlens',
    version: '1.0.0',
    engines: { vscode: '^1.100.0' },
    main: 'extension.js',
    files: ['extension.js'],
    activationEvents: ['onLanguage:c', 'onLanguage:rust'],
  };
  fs.writeFileSync(path.join(companionDirectory, 'package.json'), JSON.stringify(manifest));
  await createVSIX({
    cwd: companionDirectory,
    packagePath: companionVsix,
    dependencies: false,
    allowMissingRepository: true,
    skipLicense: true,
  });
  const installArguments = [requireEnvironmentVariable('HOTLENS_VSIX'), companionVsix].flatMap(
    (file) => ['--install-extension', file],
  );
  execFileSync(
    ...createCodeServerCommand(home, [
      '--extensions-dir',
      extensionsDirectory,
      ...installArguments,
    ]),
  );
  return { home, extensionsDirectory };
}

export class Editor {
  /** `target` is a directory or a `.code-workspace` file, and `file` is opened in it. */
  static async start(
    { home: parentDirectory, extensionsDirectory },
    target,
    file,
    { settings, enableWorkspaceTrust, viewport } = {},
  ) {
    const home = fs.mkdtempSync(path.join(parentDirectory, 'home-'));
    fs.mkdirSync(path.join(home, 'user/User'), { recursive: true });
    fs.writeFileSync(
      path.join(home, 'user/User/settings.json'),
      JSON.stringify({ ...DEFAULT_SETTINGS, ...settings }),
    );
    const flags =
      '--bind-addr 127.0.0.1:0 --auth none --disable-telemetry --disable-update-check --disable-proxy';
    const codeServerArguments = [
      ...flags.split(' '),
      '--extensions-dir',
      extensionsDirectory,
      ...(enableWorkspaceTrust ? [] : ['--disable-workspace-trust']),
    ];
    const [node, argv, options] = createCodeServerCommand(home, codeServerArguments);
    const editor = new Editor();
    editor.server = spawn(node, argv, {
      ...options,
      detached: true,
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    const host = await new Promise((resolve, reject) => {
      editor.server.on('exit', () =>
        reject(new Error('code-server exited before it started listening')),
      );
      createInterface(editor.server.stdout).on('line', (line) => {
        const match = /listening on http:\/\/([\d.:]+)/.exec(line);
        if (match) resolve(match[1]);
      });
    });
    editor.browser = await chromium.launch({
      executablePath: requireEnvironmentVariable('CHROMIUM'),
      args: ['background-networking', 'component-update', 'sync', 'quic'].map(
        (feature) => `--disable-${feature}`,
      ),
    });
    editor.page = await editor.browser.newPage({
      viewport: viewport ?? { width: 1600, height: 1400 },
    });
    editor.page.setDefaultTimeout(TIMEOUT_MS);
    const query = {
      [target.endsWith('.code-workspace') ? 'workspace' : 'folder']: target,
      payload: JSON.stringify([['openFile', `vscode-remote://${host}${encodeURI(file)}`]]),
    };
    await editor.page.goto(`http://${host}/?${new URLSearchParams(query)}`);
    await editor.page.locator('.view-line').first().waitFor();
    return editor;
  }

  async stop() {
    await this.browser.close();
    process.kill(-this.server.pid, 'SIGKILL');
    await once(this.server, 'exit');
  }

  /** Writes `name`.png if SCREENSHOT_DIRECTORY is set. */
  async saveScreenshot(name) {
    const directory = process.env.SCREENSHOT_DIRECTORY;
    if (directory) await this.page.screenshot({ path: path.join(directory, `${name}.png`) });
  }

  async getTexts(selector, scope = this.page) {
    return (await scope.locator(selector).allInnerTexts()).map(normalizeWhitespace);
  }

  /** Waits until an element that matches `selector` contains all `substrings`. */
  async waitForText(selector, ...substrings) {
    await waitUntil(async () => {
      const texts = await this.getTexts(selector);
      assert.ok(
        texts.some((text) => substrings.every((substring) => text.includes(substring))),
        `no element matching ${selector} contains ${substrings}:\n${texts.join('\n')}`,
      );
    });
  }

  /** Waits until a line with its hints equals `expected`, ignoring a fixture's `//= COUNT` comment. */
  async waitForLine(expected) {
    await waitUntil(async () => {
      const lines = (await this.getTexts('.view-line')).map((line) =>
        line.replace(/ \/\/= \d+/, ''),
      );
      assert.ok(lines.includes(expected), `no line equals ${expected}:\n${lines.join('\n')}`);
    });
  }

  /** Locates the token or inlay hint that contains `text`, in the line that contains `lineText`. */
  locateSpan(lineText, text) {
    return this.page
      .locator('.view-line', { hasText: createTextPattern(lineText) })
      .locator('span span', { hasText: createTextPattern(text) })
      .first();
  }

  /** Types `query` into Quick Open, and selects the entry that contains `expectedText`. */
  async selectQuickOpenItem(query, expectedText) {
    await this.page.keyboard.press('F1');
    await this.page.locator('.quick-input-box input').fill(query);
    await this.page
      .locator('.quick-input-list .monaco-list-row', { hasText: expectedText })
      .first()
      .click();
  }

  async runCommand(title) {
    await this.selectQuickOpenItem(`>${title}`, title);
  }

  async goToLine(line, column = 1) {
    await this.selectQuickOpenItem(`:${line}:${column}`, `line ${line}`);
    await this.page.locator('.monaco-editor.focused').waitFor();
    await this.waitForText('.statusbar-item', `Ln ${line},`);
  }

  async waitForCursor(file, line) {
    const lineNumberSelector = `.monaco-editor[data-uri$="${file}"] .active-line-number`;
    await waitUntil(async () =>
      assert.deepEqual(await this.getTexts(lineNumberSelector), [String(line)]),
    );
  }

  locateSidebarRow(text) {
    return this.page.locator('.sidebar .monaco-list-row', { hasText: text }).first();
  }

  /** The content frame of the visible webview panel or Markdown preview. */
  get webview() {
    return this.page.frameLocator('iframe.webview:visible').frameLocator('#active-frame');
  }
}
