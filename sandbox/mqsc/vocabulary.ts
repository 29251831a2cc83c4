/** The words of MQSC, including those for what the sandbox does not imitate. */

export const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

/** MQ's synonyms for verbs and object types. */
const SHORT_FORMS: Partial<Record<string, string>> = {
  DEF: 'DEFINE',
  ALT: 'ALTER',
  DIS: 'DISPLAY',
  ARC: 'ARCHIVE',
  REC: 'RECOVER',
  REF: 'REFRESH',
  RES: 'RESOLVE',
  REV: 'RVERIFY',
  STA: 'START',
  QL: 'QLOCAL',
  QM: 'QMODEL',
  QA: 'QALIAS',
  QR: 'QREMOTE',
  CHL: 'CHANNEL',
  BP: 'BUFFPOOL',
  LSTR: 'LISTENER',
  MAXSM: 'MAXSMSGS',
  NL: 'NAMELIST',
  PRO: 'PROCESS',
  SEC: 'SECURITY',
  STC: 'STGCLASS',
};

export const inFull = (keyword: string): string => SHORT_FORMS[keyword] ?? keyword;

/** The words of a command that are no attribute. */
export const OPTIONS = words('REPLACE NOREPLACE FORCE LIKE PURGE NOPURGE');

export const DEFINING_VERBS = words('DEFINE ALTER DELETE');

export const OTHER_VERBS = words(`
  ARCHIVE BACKUP CLEAR DISPLAY MOVE PING PURGE RECOVER REFRESH RESET RESOLVE RESUME RVERIFY SET START STOP SUSPEND`);

/** `runmqsc` reads nothing after one of these. */
export const ENDING_VERBS = words('END EXIT QUIT');

export const OTHER_OBJECT_TYPES = words(`
  AUTHINFO AUTHREC BUFFPOOL CFSTRUCT COMMINFO LISTENER LOG MAXSMSGS NAMELIST POLICY PROCESS PSID SECURITY SERVICE
  SMDS STGCLASS SUB TRACE`);

/** Values that make an object one of a kind that the sandbox does not have. */
export const OTHER_KINDS: Partial<Record<string, ReadonlySet<string>>> = {
  CHLTYPE: words('SDR SVR RCVR RQSTR CLNTCONN CLUSSDR CLUSRCVR AMQP MQTT'),
  TARGTYPE: words('TOPIC'),
};

/** Values that MQ has for an attribute, and the sandbox has not. */
export const OTHER_VALUES: Partial<Record<string, ReadonlySet<string>>> = {
  DEFBIND: words('GROUP'),
  DEFTYPE: words('SHAREDYN'),
  TRPTYPE: words('LU62 NETBIOS SPX'),
};
