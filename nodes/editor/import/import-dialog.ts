import { textOf } from '../../../lib/common/errors';
import { checkSize, fileOf } from '../../../lib/import/user-file';
import { importAmlen, type Imported } from '../../../lib/import/import';
import { describeDiagnostic } from '../../../lib/import/inventory';
import type { AmlenFile } from '../../../lib/import/read';
import { reportText, type Move, type Report } from '../../../lib/import/report';
import { callAdmin } from '../admin-call';
import { enableButtons, icon, openModal, part, saveFile, show } from '../elements';
import { flows } from '../flows';
import { lineOf } from '../problem-view';
import { whileEnabled } from '../register';

/** One tab of the dialog: a way to get Amlen's configuration. */
interface Source {
  readonly label: string;
  readonly element: JQuery;
  /** Empty while there is nothing to read. */
  read(signal: AbortSignal): Promise<AmlenFile[]>;
}

function row(label: string, input: JQuery): JQuery {
  return $('<label class="form-row">').append($('<span>').text(label), input);
}

const textInput = (placeholder = '', type = 'text'): JQuery =>
  $('<input spellcheck="false">').attr({ type, placeholder, autocomplete: 'off' });

const plainButton = (iconName: string, words: string): JQuery =>
  $('<button type="button" class="red-ui-button">').append(icon(iconName), $('<span>').text(` ${words}`));

async function readChosen(file: File): Promise<AmlenFile> {
  checkSize(file.name, file.size);
  return fileOf(file.name, new Uint8Array(await file.arrayBuffer()));
}

/** Pasted text, or files that were chosen or dropped: whichever came last. */
function fileSource(onChange: () => void): Source {
  let files: File[] = [];
  const text = $('<textarea spellcheck="false" aria-label="Configuration">');
  const picker = $<HTMLInputElement>('<input type="file" multiple hidden>');
  const names = part('muted', 'span');

  function take(chosen: File[]): void {
    files = chosen;
    show(names, files.map(({ name }) => name).join(', '));
    if (files.length > 0) text.val('');
    picker.val('');
    onChange();
  }
  text.on('input', () => take([]));
  picker.on('change', () => take(Array.from(picker[0]?.files ?? [])));

  const element = $('<div>').append(
    $('<p>').text("Paste or drop Amlen's REST JSON, imaserver scripts or .cfg files."),
    text,
    part('row').append(
      plainButton('upload', 'Select files').on('click', () => picker.trigger('click')),
      picker,
      names,
    ),
  );
  element.on('dragover drop', (event) => {
    const dropped = (event.originalEvent as DragEvent).dataTransfer;
    if (!dropped?.types.includes('Files')) return;
    event.preventDefault();
    if (event.type === 'drop') take(Array.from(dropped.files));
  });

  async function read(): Promise<AmlenFile[]> {
    const pasted = String(text.val());
    return pasted.trim() === '' ? Promise.all(files.map(readChosen)) : [{ name: 'The text', text: pasted }];
  }
  return { label: 'Files', element, read };
}

function tlsChoices(): JQuery {
  const select = $('<select>').append($('<option value="">').text('None'));
  RED.nodes.eachConfig((node) => {
    if (node.type === 'tls-config')
      select.append($('<option>').val(node.id).text(RED.utils.getNodeLabel(node, node.id)));
  });
  return select;
}

/** Calls Amlen only when asked to, and keeps the answer until a field changes. */
function liveSource(onChange: () => void): Source {
  const fields = {
    url: textInput('http://amlen:9089'),
    user: textInput('If it asks for a login'),
    password: textInput('', 'password'),
    tls: tlsChoices(),
  };
  let isAsked = false;
  let answer: AmlenFile | undefined;
  function forget(asks: boolean): void {
    [isAsked, answer] = [asks, undefined];
    onChange();
  }

  const element = $('<form>').append(
    $('<p>').text('Node-RED reads the rules and connections, and changes nothing in Amlen.'),
    row('Admin URL', fields.url.prop('required', true)),
    row('User', fields.user),
    row('Password', fields.password),
    row('TLS', fields.tls),
    part('row').append(plainButton('refresh', 'Read').attr('type', 'submit')),
  );
  element.on('input', () => forget(false));
  element.on('submit', (event) => {
    event.preventDefault();
    forget(true);
  });

  async function read(signal: AbortSignal): Promise<AmlenFile[]> {
    if (!isAsked) return [];
    const body = Object.fromEntries(Object.entries(fields).map(([name, input]) => [name, input.val()]));
    return [(answer ??= await callAdmin<AmlenFile>('amlen-configuration', { body, signal }))];
  }
  return { label: 'Running Amlen', element, read };
}

const paragraph = (text: string): JQuery => $('<p>').text(text);
const list = (tag: 'ul' | 'ol', lines: readonly string[]): JQuery =>
  $(`<${tag}>`).append(lines.map((line) => $('<li>').text(line)));
const section = (title: string, content: JQuery[]): JQuery[] =>
  content.length > 0 ? [$('<h4>').text(title), ...content] : [];

function moveView({ title, why, cutOver, wayBack }: Move): JQuery {
  return $('<details>').append(
    $('<summary>').text(title),
    paragraph(why),
    $('<h5>').text('Cut-over'),
    list('ol', cutOver),
    $('<h5>').text('Way back'),
    list('ol', wayBack),
  );
}

function reportView({ summary, problems, attention, delivery, moves }: Report): JQuery[] {
  const lines = problems.map((diagnostic) =>
    lineOf({ ...diagnostic, field: '', message: describeDiagnostic(diagnostic) }),
  );
  return [
    $('<p>').append($('<strong>').text(summary)),
    ...section('Problems', lines),
    ...section('Needs attention', attention.length > 0 ? [list('ul', attention)] : []),
    ...section('Delivery', delivery.notes.length > 0 ? [list('ul', delivery.notes)] : []),
    ...(delivery.mqsc ? [$('<pre>').text(delivery.mqsc)] : []),
    ...section('Cut-over and way back', moves.map(moveView)),
  ];
}

export const IMPORT_ACTION = 'amlen-mq:import-from-amlen';
const MENU_ITEM = 'amlen-mq-menu-import';
const TITLE = 'Import from Amlen';
const READ_ONLY = 'You can read this report, but only a user who may deploy can import.';
const mayDeploy = (): boolean => RED.user.hasPermission('flows.write');
/** A pause in typing. */
const DEBOUNCE_MS = 200;

/** Shows the report of an import as its source and options change, and adds the nodes when told to. */
class ImportDialog {
  readonly #element = part('import');
  readonly #broker = textInput('host:port, or blank for what the configuration suggests');
  readonly #standby = $('<input type="checkbox" checked>');
  readonly #report = part('report').attr({ tabindex: 0, role: 'region', 'aria-label': 'Report' });
  #source: Source | undefined;
  #review: AbortController | undefined;
  #imported: Imported | undefined;

  constructor(onClose: () => void) {
    const onChange = (): void => this.#reviewSoon();
    const sources = [fileSource(onChange), liveSource(onChange)];
    const tabBar = $('<ul>');
    const standby = 'Put the rules on standby, so that they read nothing until their cut-over';
    const choices = $('<div>').append(
      $('<div>').append(tabBar),
      sources.map(({ element }) => element.addClass('amlen-mq-source')),
      row('Amlen endpoint', this.#broker.on('input', onChange)),
      part('tick', 'label').append(this.#standby.on('change', onChange), $('<span>').text(standby)),
    );
    // Node-RED would take a drop anywhere on the page for a flow.
    this.#element.append(choices, this.#report).on('dragenter', (event) => event.stopPropagation());

    openModal(this.#element, {
      title: TITLE,
      width: 1000,
      buttons: [
        { text: 'Cancel', click: () => this.#element.dialog('close') },
        { text: 'Download report', class: 'amlen-mq-download', click: () => this.#download() },
        { text: 'Import', class: 'primary amlen-mq-accept', click: () => this.#accept() },
      ],
      onClose: () => {
        this.#review?.abort();
        onClose();
      },
    });
    const tabs = RED.tabs.create({
      element: tabBar,
      onchange: ({ label }) => {
        this.#source = sources.find((source) => source.label === label);
        for (const source of sources) source.element.prop('hidden', source !== this.#source);
        this.#source?.element.find('textarea, input').first().trigger('focus');
        onChange();
      },
    });
    sources.forEach(({ label }, index) => tabs.addTab({ id: `amlen-mq-source-${index}`, label }));
  }

  #reviewSoon(): void {
    this.#review?.abort();
    const { signal } = (this.#review = new AbortController());
    this.#offer(undefined);
    window.setTimeout(() => {
      if (signal.aborted) return;
      this.#reviewNow(signal).catch((error: unknown) => {
        if (!signal.aborted) this.#show([lineOf({ severity: 'error', field: '', message: textOf(error) })]);
      });
    }, DEBOUNCE_MS);
  }

  async #reviewNow(signal: AbortSignal): Promise<void> {
    this.#show([part('muted', 'p').text('Reading…')]);
    const files = (await this.#source?.read(signal)) ?? [];
    if (signal.aborted) return;
    if (files.length === 0) {
      this.#show([part('muted', 'p').text('The report will show here.')]);
      return;
    }
    const imported = importAmlen(files, {
      standby: this.#standby.prop('checked') === true,
      broker: String(this.#broker.val()),
      into: flows.current,
      keepsPasswords: true,
    });
    this.#show([...(mayDeploy() ? [] : [paragraph(READ_ONLY)]), ...reportView(imported.report)]);
    this.#offer(imported);
  }

  #show(content: JQuery[]): void {
    this.#report.empty().append(content);
  }

  #offer(imported: Imported | undefined): void {
    this.#imported = imported;
    const frame = this.#element.parent();
    enableButtons(frame.find('.amlen-mq-download'), imported !== undefined);
    enableButtons(frame.find('.amlen-mq-accept'), Boolean(imported?.nodes.length) && mayDeploy());
  }

  #download(): void {
    if (!this.#imported) return;
    const text = `${reportText(this.#imported.report)}\n`;
    saveFile('amlen-import.txt', new Blob([text], { type: 'text/plain' }));
  }

  #accept(): void {
    const nodes = this.#imported?.nodes ?? [];
    this.#element.dialog('close');
    // A touch import leaves the nodes where they are, and not under the pointer.
    RED.view.importNodes(nodes, { generateIds: false, touchImport: true });
    const tab = nodes.find(({ type }) => type === 'tab');
    if (tab) RED.workspaces.show(tab.id);
  }
}

/** Adds the action, and its item under Node-RED's own Import in the main menu. */
export function offerImport(): void {
  let dialog: ImportDialog | undefined;
  whileEnabled(() => {
    RED.actions.add(IMPORT_ACTION, () => (dialog ??= new ImportDialog(() => (dialog = undefined))));
    const item = { id: MENU_ITEM, label: TITLE, onselect: IMPORT_ACTION };
    RED.menu.addItem('red-ui-header-button-sidemenu', item);
    $(`#${MENU_ITEM}`).parent().insertAfter($('#menu-item-import').parent());
    return () => {
      RED.menu.removeItem(MENU_ITEM);
      RED.actions.remove(IMPORT_ACTION);
    };
  });
}
