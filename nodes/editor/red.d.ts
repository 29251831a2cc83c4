/** The part of the Node-RED editor's API that this package uses. Private members are in node-red-internals.ts. */
declare namespace RED {
  /** A node while the editor holds it. */
  interface Node {
    [property: string]: unknown;
    id: string;
    type: string;
    /** Absent until its dialog has been opened. A stored password shows only as `has_<name>`. */
    credentials?: Record<string, string | boolean | undefined>;
  }

  interface Property {
    value: unknown;
    /** The type of the configuration node that it names. */
    type?: string;
    label?: string;
    required?: boolean;
    /** Returns what is wrong. */
    validate?: (this: Node) => string[];
  }

  interface Definition {
    category: string;
    defaults: Record<string, Property>;
    credentials?: Record<string, { type: 'text' | 'password' }>;
    hasUsers?: boolean;
    color?: string;
    icon?: string;
    align?: 'left' | 'right';
    inputs?: 0 | 1;
    outputs?: number;
    paletteLabel?: string;
    label: (this: Node) => string;
    labelStyle: (this: Node) => string;
    inputLabels: (this: Node) => string | undefined;
    outputLabels: (this: Node, port: number) => string | undefined;
    oneditprepare: (this: Node) => void;
    oneditsave: (this: Node) => void;
  }

  interface Notification {
    close(): void;
    hideNotification(): void;
    showNotification(): void;
  }

  /** Monaco or Ace, as the user's settings say. */
  interface CodeEditor {
    getValue(): string;
    on(event: 'change', listener: () => void): void;
    destroy(): void;
  }

  interface Tab {
    id: string;
    label: string;
  }

  type Flow = import('../../lib/config/graph').SavedNode[];

  const nodes: {
    registerType: (type: string, definition: Definition) => void;
    node(id: string): Node | undefined;
    workspace(id: string): { disabled?: boolean } | undefined;
    eachNode(visit: (node: Node) => void): void;
    eachConfig(visit: (node: Node) => void): void;
  };
  const view: {
    redraw(): void;
    reveal(id: string): void;
    importNodes(nodes: Flow, options: { generateIds: boolean; touchImport: boolean }): void;
  };
  const sidebar: {
    addTab(tab: {
      id: string;
      label: string;
      name: string;
      iconClass: string;
      content: JQuery;
      enableOnEdit: boolean;
      action: string;
    }): void;
    removeTab(id: string): void;
    show(id: string): void;
  };
  const actions: {
    add(name: string, action: () => void): void;
    remove(name: string): void;
    invoke(name: string): void;
  };
  const menu: {
    addItem(menu: string, item: { id: string; label: string; onselect: string }): void;
    removeItem(id: string): void;
  };
  const workspaces: { show(id: string): void };
  const keyboard: { enable(): void; disable(): void };
  const user: { hasPermission(permission: string): boolean };
  const utils: { getNodeLabel(node: Node, fallback: string): string };
  const editor: {
    createEditor(options: {
      element?: HTMLElement;
      mode: string;
      value: string;
      stateId: false;
      focus: boolean;
      /** Any other goes to Monaco. */
      [option: string]: unknown;
    }): CodeEditor;
  };
  const clipboard: { copyText(text: string): boolean };
  const events: {
    on(event: string, listener: (subject?: { [property: string]: unknown; types?: string[] }) => void): void;
  };
  const comms: {
    subscribe(
      topic: 'notification/runtime-deploy',
      listener: (topic: string, deploy: { revision?: string }) => void,
    ): void;
    subscribe(
      topic: 'amlen-mq/sandbox-faults',
      listener: (
        topic: string,
        latest: { faults: import('../../lib/config/schemas/sandbox').SandboxFault[] },
      ) => void,
    ): void;
  };
  const tabs: {
    create(options: { element: JQuery; onchange: (tab: Tab) => void }): {
      addTab(tab: Tab): void;
      resize(): void;
    };
  };

  /** A string would be shown as HTML, so only elements are declared. */
  function notify(
    content: JQuery,
    options: {
      type?: 'success' | 'warning' | 'error';
      fixed?: boolean;
      timeout?: number;
      buttons?: DialogButton[];
    },
  ): Notification;
}

interface DialogButton {
  text: string;
  class?: string;
  click: () => void;
}

interface DialogOptions {
  title: string;
  modal: boolean;
  resizable: boolean;
  width: number;
  classes: Record<string, string>;
  buttons: DialogButton[];
  open: () => void;
  close: () => void;
}

/** The widgets of Node-RED and jQuery UI. */
interface JQuery {
  searchBox(options: { delay: number; change: () => void }): JQuery;
  dialog(optionsOrMethod: DialogOptions | 'close'): JQuery;
  dialog(method: 'option', name: 'position', value: { my: string; at: string; of: Window }): JQuery;
  // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- names the data of an item
  editableList<T>(options: {
    addButton: string;
    header?: JQuery;
    sortable: boolean;
    removable: boolean;
    scrollOnAdd: boolean;
    addItem: (container: JQuery, index: number, data: T) => void;
    removeItem: () => void;
    sortItems: () => void;
  }): JQuery;
  editableList(method: 'empty'): JQuery;
  editableList(method: 'addItem', data: object): JQuery;
}
