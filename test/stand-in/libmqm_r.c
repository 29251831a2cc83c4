/*
 * Stands in for IBM's client library under the real ibmmq binding. Each verb goes to the sandbox, in the
 * format of sandbox/driver/wire.ts. It judges only what IBM's client does before it reaches a server.
 * At a connect it prints STAND_IN_SAYS. With STAND_IN_MQ_92 it names a key repository as MQ 9.2 does.
 * For the benchmark, STAND_IN_COMMIT_US delays each commit, and STAND_IN_ROUND_TRIP_US each verb that
 * IBM's client would await an answer to: all but an asynchronous put.
 * Limits: one thread, loopback only, little-endian machines only, no encryption.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <cmqc.h>
#include <cmqxc.h>

typedef struct {
  int32_t length, mqcc, mqrc, results[2];
} Reply;

typedef struct {
  MQCHAR48 queue, queueManager, opened;
} Names;

typedef struct {
  Names names;
  MQBYTE24 msgId;
} PutAnswer;

typedef struct {
  int isInUse, socket;
  /* The sandbox answers an asynchronous put too. As in IBM's client, nobody waits for that. */
  int unreadReplies, refusedPuts;
} Connection;

#define MAX_CONNECTIONS 4096
#define SEGMENT_BYTES 32768

/* By handle. `current` is that of the verb that is running. */
static Connection connections[MAX_CONNECTIONS], *current;

/* ---- The request, which is built in memory: two lengths, the call as JSON, and perhaps an MQMD. */

static FILE *request;
static char *requestBytes;
static size_t requestLength;

static void delayBy(const char *variable) {
  const char *microseconds = getenv(variable);
  if (microseconds) usleep(atoi(microseconds));
}

static void begin(MQHCONN connection, const char *verb) {
  const int32_t lengths[2] = {0, 0};
  current = &connections[connection];
  request = open_memstream(&requestBytes, &requestLength);
  fwrite(lengths, sizeof lengths, 1, request);
  fprintf(request, "{\"verb\":\"%s\"", verb);
}

static void number(const char *name, long value) { fprintf(request, ",\"%s\":%ld", name, value); }

static void text(const char *name, const void *start, size_t length) {
  const unsigned char *bytes = start;
  fprintf(request, ",\"%s\":\"", name);
  for (size_t i = 0; bytes && i < length; i++) {
    if (bytes[i] < ' ' || bytes[i] == '"' || bytes[i] == '\\') fprintf(request, "\\u%04x", bytes[i]);
    else fputc(bytes[i], request);
  }
  fputc('"', request);
}

static void padded(const char *name, const char *field, size_t size) {
  size_t length = strnlen(field, size);
  while (length > 0 && field[length - 1] == ' ') length--;
  text(name, field, length);
}

#define FIELD(name, field) padded(name, field, sizeof field)

/* In hex. An id of zeros matches any message, as does one that the options do not ask for. */
static void idToMatch(const char *name, const MQBYTE24 id, int isAsked) {
  char hex[2 * MQ_MSG_ID_LENGTH + 1] = {0};
  if (isAsked && memcmp(id, MQMI_NONE, MQ_MSG_ID_LENGTH) != 0) {
    for (int i = 0; i < MQ_MSG_ID_LENGTH; i++) snprintf(hex + 2 * i, 3, "%02x", id[i]);
  }
  FIELD(name, hex);
}

/* ---- The socket. After any failure it stays closed, and every verb gives MQRC_CONNECTION_BROKEN. */

static void hangUp(void) {
  if (current->socket >= 0) close(current->socket);
  current->socket = -1;
}

static void transfer(int sending, void *start, size_t length) {
  for (char *at = start; length > 0 && current->socket >= 0;) {
    ssize_t moved = sending ? send(current->socket, at, length, MSG_NOSIGNAL) : recv(current->socket, at, length, 0);
    if (moved > 0) at += moved, length -= moved;
    else if (moved == 0 || errno != EINTR) hangUp();
  }
}

static void submit(PMQMD md, PMQVOID data, MQLONG dataLength) {
  int32_t lengths[2];
  fputc('}', request);
  lengths[1] = ftell(request) - sizeof lengths;
  if (md) fwrite(md, MQMD_LENGTH_2, 1, request);
  /* As in IBM's client, large data is sent from where it lies. */
  size_t apart = data && dataLength > SEGMENT_BYTES ? dataLength : 0;
  if (data && !apart) fwrite(data, dataLength, 1, request);
  fclose(request);
  lengths[0] = requestLength + apart - sizeof lengths[0];
  memcpy(requestBytes, lengths, sizeof lengths);
  transfer(1, requestBytes, requestLength);
  transfer(1, data, apart);
  free(requestBytes);
}

/* Its payload, of `length` bytes, is left for the caller to read. */
static Reply nextReply(void) {
  Reply reply;
  transfer(0, &reply, sizeof reply);
  if (current->socket < 0) return (Reply){.mqcc = MQCC_FAILED, .mqrc = MQRC_CONNECTION_BROKEN};
  reply.length -= sizeof reply - sizeof reply.length;
  return reply;
}

/* Sends the request, and awaits its reply. */
static Reply exchange(PMQMD md, PMQVOID data, MQLONG dataLength, PMQLONG mqcc, PMQLONG mqrc) {
  delayBy("STAND_IN_ROUND_TRIP_US");
  submit(md, data, dataLength);
  for (PutAnswer answer; current->unreadReplies > 0; current->unreadReplies--) {
    Reply earlier = nextReply();
    transfer(0, &answer, earlier.length);
    current->refusedPuts += earlier.mqcc == MQCC_FAILED;
  }
  Reply reply = nextReply();
  *mqcc = reply.mqcc;
  *mqrc = reply.mqrc;
  return reply;
}

static Reply call(PMQLONG mqcc, PMQLONG mqrc) { return exchange(NULL, NULL, 0, mqcc, mqrc); }

static void readPayload(void *into, size_t length, PMQLONG mqcc, PMQLONG mqrc) {
  transfer(0, into, length);
  if (current->socket < 0) *mqcc = MQCC_FAILED, *mqrc = MQRC_CONNECTION_BROKEN;
}

/* Blank when the verb failed. */
static Names readNames(Reply reply, PMQCHAR queue, PMQCHAR queueManager, PMQLONG mqcc, PMQLONG mqrc) {
  Names names;
  memset(&names, ' ', sizeof names);
  if (reply.length > 0) readPayload(&names, sizeof names, mqcc, mqrc);
  memcpy(queue, names.queue, sizeof names.queue);
  memcpy(queueManager, names.queueManager, sizeof names.queueManager);
  return names;
}

/* ---- Connecting */

static int isWritableFolder(const char *path) {
  struct stat found;
  return path && stat(path, &found) == 0 && S_ISDIR(found.st_mode) && access(path, W_OK) == 0;
}

/* IBM's client writes both at home and in its data folder. */
static int canWriteData(void) {
  const char *home = getenv("HOME"), *data = getenv("MQ_OVERRIDE_DATA_PATH");
  if (isWritableFolder(home) && (!data || isWritableFolder(data))) return 1;
  fprintf(stderr, "AMQ6300E: Directory '%s' could not be created.\n", data ? data : home ? home : "");
  return 0;
}

/* Only under MQ_OVERRIDE_DATA_PATH, so that no test writes at home. */
static void logUnavailable(const MQCD *cd) {
  char path[PATH_MAX];
  const char *data = getenv("MQ_OVERRIDE_DATA_PATH");
  if (!data) return;
  snprintf(path, sizeof path, "%s/errors", data);
  mkdir(path, 0700);
  snprintf(path, sizeof path, "%s/errors/AMQERR01.LOG", data);
  FILE *log = fopen(path, "a");
  if (!log) return;
  fprintf(log, "01/01/26 00:00:00 - Process(%d.1) User(test) Program(node)\n\n", (int)getpid());
  fprintf(log, "AMQ9202E: Remote host '%.*s' is\nnot available.\n\nEXPLANATION:\nNone.\n----- stand-in -----\n",
          (int)strcspn(cd->ConnectionName, " "), cd->ConnectionName);
  fclose(log);
}

/* In doubt it is strict: after MQ 9.2, a name with a dot counts as a whole file name. */
static int findsKeyRepository(const MQCNO *cno) {
  char path[MQ_SSL_KEY_REPOSITORY_LENGTH + 5] = {0};
  if (cno->Version < MQCNO_VERSION_4 || !cno->SSLConfigPtr) return 1;
  memcpy(path, cno->SSLConfigPtr->KeyRepository, MQ_SSL_KEY_REPOSITORY_LENGTH);
  for (size_t end = strlen(path); end > 0 && path[end - 1] == ' ';) path[--end] = 0;
  const char *name = strrchr(path, '/');
  if (getenv("STAND_IN_MQ_92") || !strchr(name ? name : path, '.')) strcat(path, ".kdb");
  return access(path, R_OK) == 0;
}

/* Connect_Timeout, from the TCP stanza of the file that MQCLNTCF names. Without it, the system's applies. */
static int connectTimeout(void) {
  char line[512], stanza[32] = "", word[32], colon;
  int seconds = 0;
  FILE *file = getenv("MQCLNTCF") ? fopen(getenv("MQCLNTCF"), "r") : NULL;
  if (!file) return 0;
  while (fgets(line, sizeof line, file)) {
    if (sscanf(line, " %31[A-Za-z]%c", word, &colon) == 2 && colon == ':') strcpy(stanza, word);
    if (strcmp(stanza, "TCP") == 0) sscanf(line, " Connect_Timeout = %d", &seconds);
  }
  fclose(file);
  return seconds;
}

/* On Linux it limits a connect too. */
static void limitSending(int seconds) {
  struct timeval limit = {.tv_sec = seconds};
  if (current->socket >= 0) setsockopt(current->socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* Tries each host(port) in turn. A host other than this machine is never available. */
static void dial(const MQCD *cd) {
  char list[MQ_CONN_NAME_LENGTH + 1] = {0}, host[sizeof list];
  memcpy(list, cd->ConnectionName, MQ_CONN_NAME_LENGTH);
  for (char *item = strtok(list, ","); item && current->socket < 0; item = strtok(NULL, ",")) {
    int port, on = 1;
    if (sscanf(item, " %[^(](%d)", host, &port) != 2) continue;
    if (strcmp(host, "localhost") != 0 && strcmp(host, "127.0.0.1") != 0) continue;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    current->socket = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(current->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    limitSending(connectTimeout());
    if (connect(current->socket, (struct sockaddr *)&address, sizeof address) != 0) hangUp();
    limitSending(0);
  }
}

/* Takes the first channel's name, and every host with the port after it, from a JSON table at a file:// URL. */
static void readTable(const char *url, MQCD *cd) {
  char json[4096] = {0}, channel[MQ_CHANNEL_NAME_LENGTH + 1] = {0}, host[64] = {0};
  int port = 0;
  size_t used = 0;
  FILE *file = strncmp(url, "file://", 7) == 0 ? fopen(url + 7, "r") : NULL;
  if (!file) return;
  size_t length = fread(json, 1, sizeof json - 1, file);
  fclose(file);
  for (const char *at = json; at < json + length; at++) {
    if (!channel[0]) sscanf(at, "\"name\" : \"%20[^\"]", channel);
    sscanf(at, "\"host\" : \"%63[^\"]", host);
    if (sscanf(at, "\"port\" : %d", &port) == 1 && used < sizeof cd->ConnectionName)
      used += snprintf(cd->ConnectionName + used, sizeof cd->ConnectionName - used, "%s%s(%d)", used ? "," : "", host, port);
  }
  memcpy(cd->ChannelName, channel, sizeof cd->ChannelName);
}

static void reportChannel(const MQCD *cd) {
  FIELD("channel", cd->ChannelName);
  FIELD("connectionName", cd->ConnectionName);
  FIELD("cipherSpec", cd->SSLCipherSpec);
  FIELD("channelCertificateLabel", cd->CertificateLabel);
  text("peerName", cd->SSLPeerNamePtr, cd->SSLPeerNameLength);
  number("maxMsgLength", cd->MaxMsgLength);
  number("sharingConversations", cd->SharingConversations);
}

/* As in IBM's client, a field counts only if the structure's version is high enough to have it. */
static void reportSecurity(const MQCNO *cno) {
  const MQSCO noSco = {MQSCO_DEFAULT};
  const MQSCO *sco = cno->Version >= MQCNO_VERSION_4 && cno->SSLConfigPtr ? cno->SSLConfigPtr : &noSco;
  FIELD("keyRepository", sco->KeyRepository);
  FIELD("certificateLabel", (sco->Version >= MQSCO_VERSION_5 ? sco : &noSco)->CertificateLabel);
  text("keyRepositoryPassword", sco->KeyRepoPasswordPtr, sco->Version >= MQSCO_VERSION_6 ? sco->KeyRepoPasswordLength : 0);

  const MQCSP noCsp = {MQCSP_DEFAULT};
  const MQCSP *csp = cno->Version >= MQCNO_VERSION_5 && cno->SecurityParmsPtr ? cno->SecurityParmsPtr : &noCsp;
  number("authenticationType", csp->AuthenticationType);
  text("user", csp->CSPUserIdPtr, csp->CSPUserIdLength);
  text("password", csp->CSPPasswordPtr, csp->CSPPasswordLength);
  text("token", csp->TokenPtr, csp->Version >= MQCSP_VERSION_3 ? csp->TokenLength : 0);
}

/* Variables that IBM's client would obey, each under its own name. */
static void reportEnvironment(void) {
  static const char *names[] = {"MQSERVER", "MQCCDTURL", "MQCHLLIB", "MQCHLTAB", "MQSSLKEYR", "MQCERTLABL", "MQCCSID",
                                "MQCLNTCF", "MQ_OVERRIDE_DATA_PATH"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *value = getenv(names[i]);
    if (value) text(names[i], value, strlen(value));
  }
}

/* ---- The verbs */

void MQCONNX(PMQCHAR name, PMQCNO cno, PMQHCONN connection, PMQLONG mqcc, PMQLONG mqrc) {
  const char *url = cno->Version >= MQCNO_VERSION_6 ? cno->CCDTUrlPtr : NULL;
  MQCD fromTable = {MQCD_CLIENT_CONN_DEFAULT};
  if (url) readTable(url, &fromTable);
  const MQCD *cd = cno->ClientConnPtr ? cno->ClientConnPtr : &fromTable;
  if (getenv("STAND_IN_SAYS")) fprintf(stderr, "%s\n", getenv("STAND_IN_SAYS"));
  *mqrc = !canWriteData() ? MQRC_CONNECTION_BROKEN : !findsKeyRepository(cno) ? MQRC_KEY_REPOSITORY_ERROR : MQRC_NONE;
  *mqcc = MQCC_FAILED;
  if (*mqrc != MQRC_NONE) return;
  MQHCONN handle = 1;
  while (handle < MAX_CONNECTIONS && connections[handle].isInUse) handle++;
  if (handle == MAX_CONNECTIONS) abort();
  current = &connections[handle];
  *current = (Connection){.socket = -1};
  dial(cd);
  if (current->socket < 0) {
    logUnavailable(cd);
    *mqcc = MQCC_FAILED, *mqrc = MQRC_HOST_NOT_AVAILABLE;
    return;
  }
  begin(handle, "MQCONNX");
  number("pid", getpid());
  number("options", cno->Options);
  padded("queueManager", name, MQ_Q_MGR_NAME_LENGTH);
  FIELD("applName", cno->ApplName);
  text("ccdtUrl", url, cno->CCDTUrlLength);
  reportChannel(cd);
  reportSecurity(cno);
  reportEnvironment();
  call(mqcc, mqrc);
  current->isInUse = *mqcc != MQCC_FAILED;
  if (current->isInUse) *connection = handle;
  else hangUp();
}

void MQOPEN(MQHCONN connection, PMQVOID descriptor, MQLONG options, PMQHOBJ handle, PMQLONG mqcc, PMQLONG mqrc) {
  PMQOD od = descriptor;
  begin(connection, "MQOPEN");
  number("type", od->ObjectType);
  number("options", options);
  if (od->ObjectType == MQOT_TOPIC) text("name", od->ObjectString.VSPtr, od->ObjectString.VSLength);
  else FIELD("name", od->ObjectName);
  FIELD("queueManager", od->ObjectQMgrName);
  FIELD("dynamicName", od->DynamicQName);
  text("selector", od->SelectionString.VSPtr, od->Version >= MQOD_VERSION_4 ? od->SelectionString.VSLength : 0);
  Reply reply = call(mqcc, mqrc);
  *handle = reply.results[0];
  Names names = readNames(reply, od->ResolvedQName, od->ResolvedQMgrName, mqcc, mqrc);
  if (reply.length > 0) memcpy(od->ObjectName, names.opened, sizeof names.opened);
}

void MQSUB(MQHCONN connection, PMQVOID descriptor, PMQHOBJ queue, PMQHOBJ subscription, PMQLONG mqcc, PMQLONG mqrc) {
  PMQSD sd = descriptor;
  begin(connection, "MQSUB");
  number("options", sd->Options);
  number("level", sd->SubLevel);
  number("queue", *queue);
  text("filter", sd->ObjectString.VSPtr, sd->ObjectString.VSLength);
  text("name", sd->SubName.VSPtr, sd->SubName.VSLength);
  text("selector", sd->SelectionString.VSPtr, sd->SelectionString.VSLength);
  Reply reply = call(mqcc, mqrc);
  *queue = reply.results[0];
  *subscription = reply.results[1];
  if (reply.length == 0) return;
  unsigned char level = 0;
  readPayload(&level, 1, mqcc, mqrc);
  if (sd->Options & MQSO_RESUME) sd->SubLevel = level;
  uint16_t selectorLength = 0;
  char selector[UINT16_MAX];
  readPayload(&selectorLength, sizeof selectorLength, mqcc, mqrc);
  readPayload(selector, selectorLength, mqcc, mqrc);
  if (sd->Options & MQSO_RESUME) {
    MQCHARV *own = &sd->SelectionString;
    own->VSLength = selectorLength < own->VSBufSize ? selectorLength : own->VSBufSize;
    memcpy(own->VSPtr, selector, own->VSLength);
  }
  MQLONG filterLength = reply.length - 1 - sizeof selectorLength - selectorLength;
  if (filterLength > sd->ResObjectString.VSBufSize) hangUp();
  readPayload(sd->ResObjectString.VSPtr, filterLength, mqcc, mqrc);
  if (current->socket >= 0) sd->ResObjectString.VSLength = filterLength;
}

void MQCLOSE(MQHCONN connection, PMQHOBJ handle, MQLONG options, PMQLONG mqcc, PMQLONG mqrc) {
  begin(connection, "MQCLOSE");
  number("handle", *handle);
  number("options", options);
  call(mqcc, mqrc);
  *handle = MQHO_UNUSABLE_HOBJ;
}

/* An asynchronous put has no answer to take an id from, so the client makes it. */
static void makeMsgId(PMQMD md) {
  static uint32_t count;
  struct timeval now;
  gettimeofday(&now, NULL);
  uint32_t unique[] = {getpid(), now.tv_sec, ++count};
  memcpy(md->MsgId, "AMQ stand-in", 12);
  memcpy(md->MsgId + 12, unique, sizeof unique);
}

void MQPUT(MQHCONN connection, MQHOBJ handle, PMQVOID md, PMQVOID options, MQLONG length, PMQVOID data, PMQLONG mqcc,
           PMQLONG mqrc) {
  PMQPMO pmo = options;
  int makesId = pmo->Options & MQPMO_ASYNC_RESPONSE && pmo->Options & MQPMO_NEW_MSG_ID;
  if (makesId) makeMsgId(md);
  begin(connection, "MQPUT");
  number("handle", handle);
  number("options", makesId ? pmo->Options & ~MQPMO_NEW_MSG_ID : pmo->Options);
  if (pmo->Options & MQPMO_ASYNC_RESPONSE) {
    submit(md, data, length);
    current->unreadReplies++;
    *mqcc = current->socket < 0 ? MQCC_FAILED : MQCC_OK;
    *mqrc = current->socket < 0 ? MQRC_CONNECTION_BROKEN : MQRC_NONE;
    return;
  }
  Reply reply = exchange(md, data, length, mqcc, mqrc);
  readNames(reply, pmo->ResolvedQName, pmo->ResolvedQMgrName, mqcc, mqrc);
  if (reply.length > 0) readPayload(((PMQMD)md)->MsgId, sizeof(MQBYTE24), mqcc, mqrc);
}

/* To a topic only, and never asynchronous. */
void MQPUT1(MQHCONN connection, PMQVOID descriptor, PMQVOID md, PMQVOID options, MQLONG length, PMQVOID data,
            PMQLONG mqcc, PMQLONG mqrc) {
  PMQOD od = descriptor;
  PMQPMO pmo = options;
  begin(connection, "MQPUT1");
  text("name", od->ObjectString.VSPtr, od->ObjectType == MQOT_TOPIC ? od->ObjectString.VSLength : 0);
  number("options", pmo->Options);
  exchange(md, data, length, mqcc, mqrc);
}

void MQGET(MQHCONN connection, MQHOBJ handle, PMQVOID descriptor, PMQVOID options, MQLONG capacity, PMQVOID buffer,
           PMQLONG length, PMQLONG mqcc, PMQLONG mqrc) {
  PMQMD md = descriptor;
  PMQGMO gmo = options;
  if (md->Version < MQMD_VERSION_2 || gmo->Version < MQGMO_VERSION_2) {
    *mqcc = MQCC_FAILED, *mqrc = md->Version < MQMD_VERSION_2 ? MQRC_WRONG_MD_VERSION : MQRC_WRONG_GMO_VERSION;
    return;
  }
  begin(connection, "MQGET");
  number("handle", handle);
  number("options", gmo->Options);
  number("waitMs", gmo->WaitInterval);
  number("capacity", capacity);
  idToMatch("msgId", md->MsgId, gmo->MatchOptions & MQMO_MATCH_MSG_ID);
  idToMatch("correlId", md->CorrelId, gmo->MatchOptions & MQMO_MATCH_CORREL_ID);
  idToMatch("groupId", md->GroupId, gmo->MatchOptions & MQMO_MATCH_GROUP_ID);
  number("sequence", gmo->MatchOptions & MQMO_MATCH_MSG_SEQ_NUMBER ? md->MsgSeqNumber : 0);
  Reply reply = call(mqcc, mqrc);
  *length = reply.results[0];
  if (reply.length == 0) return;
  readPayload(md, MQMD_LENGTH_2, mqcc, mqrc);
  readPayload(buffer, reply.length - MQMD_LENGTH_2, mqcc, mqrc);
}

/* One attribute, which is a name. */
void MQINQ(MQHCONN connection, MQHOBJ handle, MQLONG count, PMQLONG selectors, MQLONG integerCount, PMQLONG integers,
           MQLONG size, PMQCHAR name, PMQLONG mqcc, PMQLONG mqrc) {
  begin(connection, "MQINQ");
  number("handle", handle);
  number("selector", selectors[0]);
  Reply reply = call(mqcc, mqrc);
  char digits[12] = "";
  if (integerCount > 0) name = digits, size = sizeof digits - 1;
  memset(name, ' ', size);
  if (reply.length > size) hangUp();
  readPayload(name, reply.length, mqcc, mqrc);
  if (integerCount > 0) integers[0] = atoi(digits);
}

void MQSTAT(MQHCONN connection, MQLONG type, PMQVOID status, PMQLONG mqcc, PMQLONG mqrc) {
  PMQSTS sts = status;
  begin(connection, "MQSTAT");
  Reply reply = call(mqcc, mqrc);
  sts->PutSuccessCount = reply.results[0];
  sts->PutFailureCount = reply.results[1] + current->refusedPuts;
  current->refusedPuts = 0;
}

void MQCMIT(MQHCONN connection, PMQLONG mqcc, PMQLONG mqrc) {
  delayBy("STAND_IN_COMMIT_US");
  begin(connection, "MQCMIT");
  call(mqcc, mqrc);
}

void MQBACK(MQHCONN connection, PMQLONG mqcc, PMQLONG mqrc) {
  begin(connection, "MQBACK");
  call(mqcc, mqrc);
}

void MQDISC(PMQHCONN connection, PMQLONG mqcc, PMQLONG mqrc) {
  begin(*connection, "MQDISC");
  call(mqcc, mqrc);
  hangUp();
  current->isInUse = 0;
  *connection = MQHC_UNUSABLE_HCONN;
}

/* The binding calls these two around other verbs, and crashes if they are missing. */

void MQCTL(MQHCONN connection, MQLONG operation, PMQVOID options, PMQLONG mqcc, PMQLONG mqrc) {
  *mqcc = MQCC_OK, *mqrc = MQRC_NONE;
}

void MQCB(MQHCONN connection, MQLONG operation, PMQVOID callback, MQHOBJ handle, PMQVOID md, PMQVOID options,
          PMQLONG mqcc, PMQLONG mqrc) {
  *mqcc = MQCC_OK, *mqrc = MQRC_NONE;
}
