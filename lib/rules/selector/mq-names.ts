// The names that an MQ selector has for the descriptor's fields and for JMS headers.
export const DESCRIPTOR_PREFIX = 'Root.MQMD.';

export const DESCRIPTOR_FIELDS = [
  ...['Report', 'MsgType', 'Expiry', 'Feedback', 'Encoding', 'CodedCharSetId', 'Format', 'Priority'],
  ...['Persistence', 'MsgId', 'CorrelId', 'BackoutCount', 'ReplyToQ', 'ReplyToQMgr', 'UserIdentifier'],
  ...['AccountingToken', 'ApplIdentityData', 'PutApplType', 'PutApplName', 'PutDate', 'PutTime'],
  ...['ApplOriginData', 'GroupId', 'MsgSeqNumber', 'Offset', 'MsgFlags', 'OriginalLength'],
];

export const JMS_NAMES = [
  'JMSCorrelationID',
  'JMSDeliveryMode',
  'JMSDestination',
  'JMSExpiration',
  'JMSMessageID',
  'JMSPriority',
  'JMSRedelivered',
  'JMSReplyTo',
  'JMSTimestamp',
  'JMSType',
  'JMSXAppID',
  'JMSXDeliveryCount',
  'JMSXGroupID',
  'JMSXGroupSeq',
  'JMSXUserID',
] as const;

/** MQ changes these while a message is on its queue. */
export const CHANGING_NAMES = [
  `${DESCRIPTOR_PREFIX}BackoutCount`,
  `${DESCRIPTOR_PREFIX}Expiry`,
  'JMSRedelivered',
  'JMSXDeliveryCount',
];
