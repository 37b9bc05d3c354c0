// Bundles the extension with a server into a .vsix: node package.mjs SERVER OUTPUT

import { copyFile, readFile, readdir, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';

import { createVSIX } from '@vscode/vsce';
import { build } from 'esbuild';

const [serverPath, outputPath] = process.argv.slice(2, 4).map((argument) => path.resolve(argument));
if (!serverPath || !outputPath) throw new Error('Usage: node package.mjs SERVER OUTPUT');
process.chdir(import.meta.dirname);
await rm('dist', { recursive: true, force: true });

// The runtimes of the oldest VS Code in `engines`. tsconfig.json selects the matching types.
const EXTENSION_HOST_TARGET = 'node20.19';
const WEBVIEW_TARGET = 'chrome132';

const commonOptions = /** @type {const} */ ({
  absWorkingDir: import.meta.dirname,
  bundle: true,
  minify: true,
  metafile: true,
});
const bundles = await Promise.all([
  build({
    ...commonOptions,
    entryPoints: ['src/extension.ts'],
    outfile: 'dist/extension.js',
    platform: 'node',
    target: EXTENSION_HOST_TARGET,
    external: ['vscode'],
  }),
  build({
    ...commonOptions,
    entryPoints: ['src/graph/page/main.ts'],
    outfile: 'dist/page.js',
    target: WEBVIEW_TARGET,
  }),
]);
await copyFile(serverPath, path.join('dist', path.basename(serverPath)));

// The licenses of the bundled packages require their notices to be distributed with them.
const inputPaths = bundles.flatMap((bundle) => Object.keys(bundle.metafile.inputs));
const packageDirectories = new Set(
  inputPaths.flatMap((input) => input.match(/.*node_modules\/(@[^/]+\/)?[^/]+/g) ?? []),
);
const notices = [...packageDirectories].sort().map(async (directory) => {
  const { name, license } = JSON.parse(
    await readFile(path.join(directory, 'package.json'), 'utf8'),
  );
  const licenseFiles = (await readdir(directory)).filter((file) => /^licen[cs]e/i.test(file));
  const licenseTexts = await Promise.all(
    licenseFiles.map((file) => readFile(path.join(directory, file), 'utf8')),
  );
  return [`${name} (${license})`, ...licenseTexts].join('\n\n');
});
await writeFile('dist/notices.txt', (await Promise.all(notices)).join('\n\n'));

await createVSIX({
  packagePath: outputPath,
  target: `${process.platform}-${process.arch}`,
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
