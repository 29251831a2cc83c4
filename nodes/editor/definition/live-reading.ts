import type { Advice } from '../../../lib/topology/comparison';
import type { DefinitionStatus } from '../../../lib/topology/standing';
import { AdminError, callAdmin } from '../admin-call';
import { flows, runsAs } from '../flows';

const NOT_DEPLOYED: Advice = {
  reason: 'the connection is not deployed',
  cure: 'Deploy it, and the queue manager can be read from here.',
};

const adviceOf = (error: unknown): Advice =>
  error instanceof AdminError ? error : { reason: String(error), cure: 'Try again.' };

/** What a queue manager holds, read through the deployed connection while a dialog is open. */
export class LiveReading<Holdings> {
  holdings: Holdings | undefined;
  failure: Advice | undefined;
  /** How the deployed node stands. Only it knows what MQ refused, and how long a state has lasted. */
  deployed: DefinitionStatus | undefined;
  #connection = '';
  #abandon = new AbortController();

  constructor(
    private readonly path: string,
    private readonly nodeId: string,
    private readonly onNews: () => void,
  ) {}

  /** Reads if this is another connection than before. Blank reads nothing. */
  follow(connection: string): void {
    if (connection === this.#connection) return;
    this.#connection = connection;
    this.read();
  }

  read(): void {
    this.#abandon.abort();
    this.holdings = this.failure = this.deployed = undefined;
    if (!this.#connection) return;
    const connection = [...flows.deployed.graph.nodes.keys()].find((id) => runsAs(this.#connection, id));
    if (!connection) {
      this.failure = NOT_DEPLOYED;
      return;
    }
    const { signal } = (this.#abandon = new AbortController());
    const take =
      <Result>(use: (result: Result) => unknown) =>
      (result: Result): void => {
        if (signal.aborted) return;
        use(result);
        this.onNews();
      };
    callAdmin<Holdings>(`topology/${this.path}`, { query: { connection }, signal }).then(
      take((holdings) => (this.holdings = holdings)),
      take((error) => (this.failure = adviceOf(error))),
    );
    callAdmin<DefinitionStatus[]>('topology/check', { body: { connection }, signal }).then(
      take((all) => (this.deployed = all.find(({ id }) => runsAs(this.nodeId, id)))),
      // The reading meets the same failure, and shows it.
      () => undefined,
    );
  }
}
