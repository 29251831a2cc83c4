const http = require('node:http');
const https = require('node:https');
const { text } = require('node:stream/consumers');

const ENDPOINT = 'DemoEndpoint';
const STOCK_POLICY = 'DemoTopicPolicy';
const POLICY_DEFAULTS = {
  Description: '',
  ClientID: '',
  ClientAddress: '',
  UserID: '',
  GroupID: '',
  CommonNames: '',
  Protocol: '',
  MaxMessages: 5000,
  MaxMessagesBehavior: 'RejectNewMessages',
  MaxMessageTimeToLive: 'unlimited',
  DisconnectedClientNotification: false,
};

const answer = (status, code, Message) => [status, { Version: 'v1', Code: `CWLNA${code}`, Message }];
const DONE = answer(200, '6011', 'Done.');
const NO_SUCH_PATH = [404, { Code: 'CWLNA0404', Message: 'No such path.' }];
const missing = (type, name) => answer(404, '0136', `Not found. Type: ${type} Name: ${name}`);
const invalid = (property) => answer(400, '0112', `Not valid. Property: ${property}`);
const namesIn = (list) => list.split(',').filter(Boolean);

/** `*` is a wildcard. Only a policy's `Topic` has `escapes`: `${*}` and `${$}`. */
function matches(pattern, value, escapes = false) {
  const parts = pattern.match(escapes ? /\$\{[*$]\}|./gsu : /./gsu) ?? [];
  const literal = (part) => `\\u{${part.codePointAt(part.length === 4 ? 2 : 0).toString(16)}}`;
  const source = parts.map((part) => (part === '*' ? '.*' : literal(part))).join('');
  return new RegExp(`^${source}$`, 'su').test(value);
}

/**
 * The part of Amlen's REST API that concerns topic policies, with Amlen's statuses, codes and shapes
 * but not its wording. `test/connectors/amlen/admin/api.test.js` holds it and a real server to the same answers.
 */
class FakeAdmin {
  url = '';
  endpoint = ENDPOINT;
  /** Topic policies by name. */
  policies = new Map([
    [STOCK_POLICY, { ...POLICY_DEFAULTS, ClientID: '*', Topic: '*', ActionList: 'Publish,Subscribe' }],
  ]);
  /** The names of each endpoint's topic policies, in order. */
  endpoints = new Map([[ENDPOINT, [STOCK_POLICY]]]);
  /** Every request so far, as `{ method, path, body }`. */
  requests = [];
  /** What a GET of a whole type gives, by type. */
  configuration = {};
  /** `async (request, response)`, called before each answer. If it gives true, the fake does not answer. */
  intercept = undefined;
  /** The depth of each queue, by name. */
  queues = new Map();
  #subscriptions = new Map();
  #login;

  constructor({ user, password }) {
    this.#login = user && `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
  }

  /** What `ensureLimit` and its like take, less any login and TLS. */
  get target() {
    return { url: this.url, endpoint: this.endpoint };
  }

  /** The names of the topic policies on `endpoint`, in order. */
  get listed() {
    return this.endpoints.get(this.endpoint);
  }

  get writes() {
    return this.requests.filter(({ method }) => method !== 'GET');
  }

  /** As a SUBSCRIBE does, puts the client's subscription under the first listed policy that allows it. */
  subscribe(clientId, filter) {
    const policy = this.listed.find((name) => {
      const { ActionList, ClientID, Topic } = this.policies.get(name);
      return (
        ActionList.includes('Subscribe') && matches(ClientID || '*', clientId) && matches(Topic, filter, true)
      );
    });
    if (!policy) throw new Error(`No policy lets ${clientId} subscribe to ${filter}`);
    this.setBacklog(clientId, { filter, policy });
  }

  /**
   * Sets any of `buffered`, `rejected`, `filter` and `policy` (a name; the stock one at first) of the
   * client's subscription, which it makes if need be. The limit is the policy's.
   */
  setBacklog(clientId, figures) {
    const before = this.#subscriptions.get(clientId);
    const now = { buffered: 0, rejected: 0, filter: '#', policy: STOCK_POLICY, ...before, ...figures };
    // A subscription keeps the limit of a policy that is deleted under it.
    this.#subscriptions.set(clientId, {
      ...now,
      governor: this.policies.get(now.policy) ?? before?.governor,
    });
  }

  unsubscribe(clientId) {
    this.#subscriptions.delete(clientId);
  }

  async serve(incoming, response) {
    const request = { method: incoming.method, path: incoming.url, body: await text(incoming) };
    this.requests.push(request);
    if ((await this.intercept?.(request, response)) === true) return;
    if (this.#login && incoming.headers.authorization !== this.#login) {
      response.writeHead(401, { 'Content-Type': 'text/plain' }).end('Not authorized');
      return;
    }
    const [status, body] = this.#route(request);
    response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
  }

  #route({ method, path, body }) {
    const [, route, query] = /^\/ima\/v1\/([^?]*)\??(.*)$/.exec(path) ?? [path, ''];
    const [area, type, name] = route.split('/').map(decodeURIComponent);
    if (method === 'GET' && route === 'monitor/Subscription') return this.#monitor(query);
    if (method === 'GET' && route === 'monitor/Queue') return this.#monitorQueues(query);
    if (area !== 'configuration') return NO_SUCH_PATH;
    if (method === 'GET') return this.#show(type, name);
    if (method === 'DELETE') return this.#deletePolicy(name);
    const { TopicPolicy, Endpoint } = JSON.parse(body);
    const [[objectName, properties]] = Object.entries(TopicPolicy ?? Endpoint);
    return TopicPolicy ? this.#mergePolicy(objectName, properties) : this.#setList(objectName, properties);
  }

  #show(type, name) {
    if (name === undefined) return [200, { Version: 'v1', [type]: this.configuration[type] ?? {} }];
    const list = this.endpoints.get(name);
    const found =
      type === 'Endpoint'
        ? list && { Enabled: true, TopicPolicies: list.join(',') }
        : this.policies.get(name);
    return found ? [200, { Version: 'v1', [type]: { [name]: found } }] : missing(type, name);
  }

  #mergePolicy(name, properties) {
    const merged = { ...POLICY_DEFAULTS, ...this.policies.get(name), ...properties };
    if (name.length > 256) return answer(400, '0133', 'The name is too long.');
    for (const property of ['ClientID', 'Topic']) {
      if ([...merged[property]].length > 1024) return answer(400, '0144', `${property} is too long.`);
      if (/^ | $/.test(merged[property])) return invalid(property);
    }
    if (/\$\{(\*|ClientID)\}/.test(merged.ClientID)) return invalid('ClientID');
    if (!(merged.MaxMessages >= 1 && merged.MaxMessages <= 20000000)) return invalid('MaxMessages');
    this.policies.set(name, Object.assign(this.policies.get(name) ?? {}, merged));
    return DONE;
  }

  #deletePolicy(name) {
    if (!this.policies.has(name)) return answer(404, '0113', 'Not found.');
    const [endpoint] = [...this.endpoints].find(([, list]) => list.includes(name)) ?? [];
    if (endpoint) return answer(400, '0376', `${name} is in use by Endpoint, Name: ${endpoint}`);
    this.policies.delete(name);
    return DONE;
  }

  #setList(endpoint, { TopicPolicies }) {
    if (!this.endpoints.has(endpoint)) return answer(400, '0134', 'A new endpoint needs a Port.');
    const names = namesIn(TopicPolicies);
    const unknown = names.find((name) => !this.policies.has(name));
    if (unknown) return missing('TopicPolicy', unknown);
    if (names.length >= 100) return answer(400, '0374', 'Too many TopicPolicies.');
    this.endpoints.set(endpoint, names);
    return DONE;
  }

  #monitorQueues(query) {
    const rows = [...this.queues]
      .filter(([name]) => matches(new URLSearchParams(query).get('Name') ?? '*', name))
      .map(([Name, BufferedMsgs]) => ({ Name, BufferedMsgs }));
    return [200, { Version: 'v1', Queue: rows }];
  }

  #monitor(query) {
    // Amlen unescapes the query before it splits it.
    const pairs = decodeURIComponent(query).split('&');
    const { ClientID = '*', ResultCount = 25 } = Object.fromEntries(
      pairs.map((pair) => pair.split(/=(.*)/s)),
    );
    if (/["\\]/.test(ClientID)) return answer(400, '0274', 'The query is not valid JSON.');
    if (/^ | $/.test(ClientID)) return invalid('ClientID');
    const rows = [...this.#subscriptions]
      .filter(([clientId]) => matches(ClientID, clientId))
      .map(([clientId, { filter, buffered, rejected, policy, governor }]) => ({
        SubName: filter,
        TopicString: filter,
        ClientID: clientId,
        IsDurable: true,
        BufferedMsgs: buffered,
        MaxMessages: (this.policies.get(policy) ?? governor ?? POLICY_DEFAULTS).MaxMessages,
        RejectedMsgs: rejected,
        MessagingPolicy: policy,
      }))
      .sort((one, other) => other.BufferedMsgs - one.BufferedMsgs);
    return [200, { Version: 'v1', Subscription: rows.slice(0, Number(ResultCount)) }];
  }
}

/** Starts a FakeAdmin on loopback. `user` and `password` make it ask for them; `tls` is for `https.createServer`. */
async function startAmlenAdmin({ port = 0, tls, ...login } = {}) {
  const admin = new FakeAdmin(login);
  const serve = (request, response) =>
    admin.serve(request, response).catch((error) => response.writeHead(500).end(String(error)));
  const server = tls ? https.createServer(tls, serve) : http.createServer(serve);
  await new Promise((resolve) => server.listen(port, '127.0.0.1', resolve));
  admin.url = `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;
  admin.stop = () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections());
  return admin;
}

module.exports = { startAmlenAdmin };
