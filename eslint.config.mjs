import { builtinModules } from 'node:module';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';
import noImportCycle from './tools/eslint/no-import-cycle.mjs';

// A folder of lib may import only from the layers after its own.
const layers = [
  ['rest', 'selftest'],
  ['check'],
  ['import', 'metrics', 'queues', 'trace'],
  ['exactly-once'],
  ['connectors', 'duplicate'],
  ['state'],
  ['engine'],
  ['tracking'],
  ['config'],
  ['rules', 'topology', 'message'],
  ['common'],
];
const runsInEditor = ['config', 'rules', 'topology', 'common'];

const outsideLib = {
  regex: '^(node-red|@node-red/.*)$|(^|/)(nodes|sandbox|cli)/(?!driver/driver$|mqsc/(commands|syntax)$)',
  message:
    'lib knows nothing of Node-RED, the nodes or the command, and of the sandbox only its driver and its MQSC.',
};
const nodeOnly = {
  regex: `^(node:.*|${builtinModules.join('|')})$`,
  message: 'This folder also runs in the editor: import no Node.js module.',
};

const layerRules = layers.flatMap((layer, depth) =>
  layer.map((folder) => {
    const barred = layers
      .slice(0, depth + 1)
      .flat()
      .filter((other) => other !== folder);
    const patterns = [outsideLib];
    if (barred.length > 0) {
      patterns.push({
        regex: `^(\\.\\./)+(${barred.join('|')})/`,
        message: 'Imports run one way: see docs/architecture.md.',
      });
    }
    if (runsInEditor.includes(folder)) patterns.push(nodeOnly);
    return { files: [`lib/${folder}/**/*.ts`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
  }),
);

export default defineConfig(
  { ignores: ['dist', '.tools', '.demo'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error', 'prefer-const': 'error' } },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    plugins: { local: { rules: { 'no-import-cycle': noImportCycle } } },
    languageOptions: {
      parserOptions: { project: ['./tsconfig*.json'], tsconfigRootDir: import.meta.dirname },
    },
    rules: {
      'local/no-import-cycle': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
    },
  },
  { files: ['lib/*.ts'], rules: { 'no-restricted-imports': ['error', { patterns: [outsideLib] }] } },
  layerRules,
  { files: ['test/**/*.js'], languageOptions: { sourceType: 'commonjs', globals: globals.mocha } },
);
