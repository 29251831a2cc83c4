import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { build } from 'esbuild';
import { helpOf } from './help.mjs';

const root = path.resolve(import.meta.dirname, '../..');
const dist = path.join(root, 'dist');
const nodes = path.join(root, 'nodes');

function compile() {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  try {
    execFileSync(process.execPath, [tsc], { cwd: root, stdio: 'inherit' });
  } catch {
    // The compiler has printed its errors; a stack trace would only bury them.
    process.exit(1);
  }
}

/** The compiler leaves the output of a deleted source, which would go on being loaded and packed. */
function removeStaleOutput(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) {
      removeStaleOutput(file);
      if (fs.readdirSync(file).length === 0) fs.rmdirSync(file);
      continue;
    }
    const stem = /^(.*)\.(?:js|d\.ts)(?:\.map)?$/.exec(path.relative(dist, file))?.[1];
    if (stem && !fs.existsSync(path.join(root, `${stem}.ts`))) fs.rmSync(file);
  }
}

function copyCodePages() {
  const tables = 'lib/connectors/mq/codec/code-pages/tables';
  fs.rmSync(path.join(dist, tables), { recursive: true, force: true });
  fs.cpSync(path.join(root, tables), path.join(dist, tables), { recursive: true });
}

/** Reads HTML, replacing each `<!-- include FILE -->` with that file of nodes/editor/partials. */
function readHtml(file) {
  return fs
    .readFileSync(file, 'utf8')
    .replace(/<!-- include (\S+) -->/g, (_, name) => readHtml(path.join(nodes, 'editor/partials', name)));
}

async function bundle(entry, options = {}) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [path.join(nodes, 'editor', entry)],
    tsconfig: 'tsconfig.editor.json',
    bundle: true,
    format: 'iife',
    target: 'es2022',
    write: false,
    ...options,
  });
  return outputFiles[0].text;
}

/**
 * Node-RED's flow library and scorecard learn a package's types by parsing its script for calls with
 * literal arguments, which the bundle does not have. This function is for them, and is never called.
 */
function declarationOf(types) {
  const calls = types.map((type) => {
    const isConfig = readHtml(path.join(nodes, type, 'editor.html')).includes('node-config-input-');
    return `  RED.nodes.registerType("${type}", { category: "${isConfig ? 'config' : 'Amlen and MQ'}" });\n`;
  });
  return `void function typesForTheFlowLibrary() {\n${calls.join('')}};\n`;
}

/** The script is inline, so that it has registered every type by the time Node-RED loads the flow. */
async function writeEditor() {
  const types = fs.readdirSync(nodes).filter((type) => fs.existsSync(path.join(nodes, type, 'editor.html')));
  const pages = types.flatMap((type) => {
    const form = readHtml(path.join(nodes, type, 'editor.html'));
    const help = helpOf(fs.readFileSync(path.join(root, 'docs/nodes', `${type}.md`), 'utf8'));
    return [
      `<script type="text/html" data-template-name="${type}">\n<div class="amlen-mq-form">\n${form}</div>\n</script>`,
      `<script type="text/markdown" data-help-name="${type}">\n${help}</script>`,
    ];
  });
  const style = `<style>\n${await bundle('style.css')}</style>`;
  const worker = await bundle('../duplicate/dialog/trial-worker.ts', { minify: true });
  const define = { TRIAL_WORKER_SOURCE: JSON.stringify(worker) };
  const script = `<script type="text/javascript">\n${await bundle('index.ts', { define })}${declarationOf(types)}</script>`;

  const icons = path.join(dist, 'nodes/icons');
  fs.rmSync(icons, { recursive: true, force: true });
  fs.cpSync(path.join(root, 'icons'), icons, { recursive: true });
  fs.writeFileSync(path.join(dist, 'nodes/index.html'), [style, ...pages, script, ''].join('\n'));
}

/** Every MQ connection starts a process, which takes a quarter less CPU if its program is one file. */
async function bundleMqProcess() {
  const outdir = path.join(dist, 'lib/connectors/mq/process/child');
  await build({
    absWorkingDir: root,
    entryPoints: {
      main: 'lib/connectors/mq/process/child/main.ts',
      'socket-thread': 'sandbox/driver/socket-thread.ts',
    },
    outdir,
    bundle: true,
    platform: 'node',
    target: 'node20',
    packages: 'external',
    external: ['./socket-thread'],
  });
  if (fs.readFileSync(path.join(outdir, 'main.js'), 'utf8').includes('__dirname'))
    throw new Error(
      "The MQ process's program uses __dirname, which is not the source's folder once it is bundled.",
    );
}

compile();
removeStaleOutput(dist);
copyCodePages();
await bundleMqProcess();
await writeEditor();

const command = path.join(dist, 'cli/main.js');
if (fs.existsSync(command)) fs.chmodSync(command, 0o755);
