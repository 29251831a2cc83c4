import { createRequire } from 'node:module';
import { textOf } from '../../../../common/errors';
import type { Descriptor, ResolvedNames } from '../../../../message/message';
import { completeDescriptor, TEXT_FIELDS } from '../../codec/mqmd';
import { UTF_8, withoutPadding } from '../../codec/text';
import { MQC } from '../../constants';
import { missingPartFault, thisPlatform } from '../install-help';
import {
  DEFAULT_DYNAMIC_NAME,
  queueHandleFor,
  type Completion,
  type ConnectOptions,
  type Driver,
  type Handle,
  type Outcome,
  type Verbs,
} from './verbs';

/** One of the binding's own objects, such as a handle or an MQCNO. They are sealed. */
type Structure = Record<string, unknown>;
/** The binding calls it before the verb returns. A warning arrives as an error. */
type Callback<Results extends unknown[] = []> = (error: Completion | null, ...results: Results) => void;

type PutCounts = Record<'PutSuccessCount' | 'PutWarningCount' | 'PutFailureCount', number>;

/** The part of `ibmmq` that is used. Its own types cannot be imported, as it may not be installed. */
interface Binding extends Record<
  'MQCNO' | 'MQCD' | 'MQSCO' | 'MQCSP' | 'MQOD' | 'MQSD' | 'MQGMO' | 'MQPMO',
  new () => Structure
> {
  MQMD: new () => Descriptor;
  MQObject: new (handle: number, connection: Structure, name: string) => Structure;
  MQAttr: new (selector: number) => { value: unknown };
  ConnxSync(queueManager: string, cno: Structure, done: Callback<[Structure]>): void;
  DiscSync(connection: Structure, done: Callback): void;
  OpenSync(connection: Structure, od: Structure, options: number, done: Callback<[Structure]>): void;
  CloseSync(object: Structure, options: number, done: Callback): void;
  SubSync(
    connection: Structure,
    queue: Structure | null,
    sd: Structure,
    done: Callback<[Structure, Structure]>,
  ): void;
  GetSync(object: Structure, md: Descriptor, gmo: Structure, buffer: Buffer, done: Callback<[number]>): void;
  PutSync(object: Structure, md: Descriptor, pmo: Structure, data: Buffer, done: Callback): void;
  Put1Sync(
    connection: Structure,
    od: Structure,
    md: Descriptor,
    pmo: Structure,
    data: Buffer,
    done: Callback,
  ): void;
  Inq(object: Structure, attributes: object[], done: Callback): void;
  Stat(connection: Structure, type: number, done: Callback<[PutCounts]>): void;
  Cmit(connection: Structure, done: Callback): void;
  Back(connection: Structure, done: Callback): void;
}

/** Loads native code, so only a child process may call it. Throws a Fault that says what is missing. */
function loadBinding(): Binding {
  const load = createRequire(__filename);
  try {
    load.resolve('ibmmq');
  } catch {
    throw missingPartFault('package', thisPlatform());
  }
  try {
    return load('ibmmq') as Binding;
  } catch (error) {
    // Only the search for IBM's library throws something that is not an Error.
    if (!(error instanceof Error)) throw missingPartFault('client', thisPlatform());
    throw missingPartFault('addon', thisPlatform(), textOf(error).trim().split('\n')[0]);
  }
}

/** The verbs, through IBM's binding and C client. */
export function loadIbmmqDriver(): Driver {
  const mq = loadBinding();
  // The binding builds several Errors in every call, and their stacks are most of its cost.
  Error.stackTraceLimit = 0;
  return () => verbsOf(mq);
}

function verbsOf(mq: Binding): Verbs {
  let connection: Structure = {};
  const objects = new Map<Handle, Structure>();
  let lastHandle = 0;

  function remember({ mqcc }: Completion, object: Structure): Handle {
    if (mqcc === MQC.MQCC_OK) objects.set(++lastHandle, object);
    return lastHandle;
  }

  function objectOf(handle: Handle): Structure {
    const object = objects.get(handle);
    if (!object) throw new Error(`handle ${handle} is not open`);
    return object;
  }

  return {
    connect(options) {
      const outcome = inline<[Structure]>((done) =>
        mq.ConnxSync(options.queueManager, connectStructure(mq, options), done),
      );
      [connection] = outcome.value;
      return outcome;
    },
    open({ type, name, queueManager, options, selector, dynamicName = DEFAULT_DYNAMIC_NAME }) {
      const od = Object.assign(new mq.MQOD(), {
        ObjectType: type,
        ObjectQMgrName: queueManager,
        DynamicQName: dynamicName,
        SelectionString: selector || null,
      });
      od[type === MQC.MQOT_TOPIC ? 'ObjectString' : 'ObjectName'] = name;
      const outcome = inline<[Structure]>((done) => mq.OpenSync(connection, od, options, done));
      const value = remember(outcome, outcome.value[0]);
      return { ...outcome, value, name: nameIn(od.ObjectName), resolved: resolvedIn(od) };
    },
    close(handle, options) {
      const object = objectOf(handle);
      objects.delete(handle);
      return inline((done) => mq.CloseSync(object, options, done));
    },
    subscribe({ filter, name, level, selector, options }) {
      const sd = Object.assign(new mq.MQSD(), {
        Options: options,
        ObjectString: filter || null,
        SubName: name || null,
        SubLevel: level,
        SelectionString: selector || null,
      });
      const given =
        queueHandleFor(options) === MQC.MQHO_NONE ? new mq.MQObject(MQC.MQHO_NONE, connection, '') : null;
      const outcome = inline<[Structure, Structure]>((done) => mq.SubSync(connection, given, sd, done));
      const [queue, subscription] = outcome.value;
      const value = {
        queue: given ? undefined : remember(outcome, queue),
        subscription: remember(outcome, subscription),
        filter: String(sd.ResObjectString),
        level: sd.SubLevel,
        selector: sd.SelectionString ?? '',
      };
      return { ...outcome, value };
    },
    get(handle, { options, waitMs, msgId, correlId, groupId, sequence }, buffer) {
      // A get overwrites its descriptor and would match on the ids left there, so each has a new one.
      const md = new mq.MQMD();
      msgId?.copy(md.MsgId);
      correlId?.copy(md.CorrelId);
      groupId?.copy(md.GroupId);
      if (sequence) md.MsgSeqNumber = sequence;
      if (options & MQC.MQGMO_CONVERT) md.CodedCharSetId = UTF_8;
      const gmo = Object.assign(new mq.MQGMO(), {
        Options: options,
        WaitInterval: waitMs,
        MatchOptions:
          (msgId ? MQC.MQMO_MATCH_MSG_ID : MQC.MQMO_NONE) |
          (correlId ? MQC.MQMO_MATCH_CORREL_ID : MQC.MQMO_NONE) |
          (groupId ? MQC.MQMO_MATCH_GROUP_ID : MQC.MQMO_NONE) |
          (sequence ? MQC.MQMO_MATCH_MSG_SEQ_NUMBER : MQC.MQMO_NONE),
      });
      const outcome = inline<[number]>((done) => mq.GetSync(objectOf(handle), md, gmo, buffer, done));
      return { ...outcome, value: { md: fromBinding(md), length: outcome.value[0] } };
    },
    put(handle, options, md, data) {
      const pmo = Object.assign(new mq.MQPMO(), { Options: options });
      const mqmd = toBinding(mq, md);
      const { mqcc, mqrc } = inline((done) => mq.PutSync(objectOf(handle), mqmd, pmo, data, done));
      return { mqcc, mqrc, resolved: resolvedIn(pmo), msgId: mqmd.MsgId };
    },
    publish(topic, options, md, data) {
      const od = Object.assign(new mq.MQOD(), { ObjectType: MQC.MQOT_TOPIC, ObjectString: topic });
      const pmo = Object.assign(new mq.MQPMO(), { Options: options });
      return inline((done) => mq.Put1Sync(connection, od, toBinding(mq, md), pmo, data, done));
    },
    inquire(handle, selector) {
      const attribute = new mq.MQAttr(selector);
      const outcome = inline((done) => mq.Inq(objectOf(handle), [attribute], done));
      const { value } = attribute;
      return { ...outcome, value: typeof value === 'number' ? String(value) : nameIn(value) };
    },
    status() {
      const outcome = inline<[PutCounts]>((done) => mq.Stat(connection, MQC.MQSTAT_TYPE_ASYNC_ERROR, done));
      const [{ PutSuccessCount, PutWarningCount, PutFailureCount }] = outcome.value;
      return { ...outcome, value: { taken: PutSuccessCount + PutWarningCount, failed: PutFailureCount } };
    },
    commit: () => inline((done) => mq.Cmit(connection, done)),
    back: () => inline((done) => mq.Back(connection, done)),
    disconnect: () => inline((done) => mq.DiscSync(connection, done)),
  };
}

/** Calls a verb with a callback, since only a callback gets the results after a warning. */
function inline<Results extends unknown[] = []>(verb: (done: Callback<Results>) => void): Outcome<Results> {
  let outcome: Outcome<Results> | undefined;
  verb((error, ...value) => {
    outcome = { mqcc: error?.mqcc ?? MQC.MQCC_OK, mqrc: error?.mqrc ?? MQC.MQRC_NONE, value };
  });
  if (!outcome) throw new Error('ibmmq put a call off, as its connection is locked');
  return outcome;
}

function nameIn(field: unknown): string {
  return typeof field === 'string' ? withoutPadding(field) : '';
}

/** An MQOD and an MQPMO report them alike. */
function resolvedIn({ ResolvedQName, ResolvedQMgrName }: Structure): ResolvedNames {
  return { queue: nameIn(ResolvedQName), queueManager: nameIn(ResolvedQMgrName) };
}

function connectStructure(mq: Binding, settings: ConnectOptions): Structure {
  const cno = Object.assign(new mq.MQCNO(), {
    Options: settings.options,
    ApplName: settings.applName,
  }) as Structure;
  if (settings.ccdtUrl) {
    cno.CCDTUrl = settings.ccdtUrl;
  } else {
    cno.ClientConn = Object.assign(new mq.MQCD(), {
      ChannelName: settings.channel,
      ConnectionName: settings.connectionName,
      MaxMsgLength: settings.maxMsgLength,
      SharingConversations: 1,
      SSLCipherSpec: settings.cipherSpec || null,
      SSLPeerName: settings.peerName || null,
      CertificateLabel: settings.certificateLabel || null,
    });
  }
  if (settings.keyRepository) {
    cno.SSLConfig = Object.assign(new mq.MQSCO(), {
      KeyRepository: settings.keyRepository,
      KeyRepoPassword: settings.keyRepositoryPassword || null,
      CertificateLabel: settings.certificateLabel || null,
    });
  }
  // Even an empty MQCSP would turn on password checking.
  if (settings.token) {
    cno.SecurityParms = Object.assign(new mq.MQCSP(), { Token: settings.token });
  } else if (settings.user) {
    cno.SecurityParms = Object.assign(new mq.MQCSP(), { UserId: settings.user, Password: settings.password });
  }
  return cno;
}

function toBinding(mq: Binding, md: Descriptor): Descriptor {
  const mqmd = new mq.MQMD();
  // A put writes into these Buffers, so the structure needs its own copies.
  const { MsgId, CorrelId, AccountingToken, GroupId } = mqmd;
  MsgId.set(md.MsgId);
  CorrelId.set(md.CorrelId);
  AccountingToken.set(md.AccountingToken);
  GroupId.set(md.GroupId);
  Object.assign(mqmd, md, { MsgId, CorrelId, AccountingToken, GroupId });
  // The binding reads text as UTF-8, but writes one byte for each character.
  for (const [name] of TEXT_FIELDS) if (md[name]) mqmd[name] = Buffer.from(md[name]).toString('latin1');
  return mqmd;
}

function fromBinding(mqmd: Descriptor): Descriptor {
  const md = completeDescriptor(mqmd);
  for (const [name, , size] of TEXT_FIELDS) {
    md[name] = withoutPadding(md[name]);
    // Bytes that were not UTF-8 grew in decoding, so the field would not fit when the message is put again.
    if (Buffer.byteLength(md[name]) > size) md[name] = md[name].replaceAll('\ufffd', '?');
  }
  return md;
}
