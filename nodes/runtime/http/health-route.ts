import { isRecord } from '../../../lib/common/records';
import { healthOf, type Status } from '../../../lib/metrics/health-report';
import type { Monitor } from '../monitor';
import type { Red } from '../red';
import { queryOf, sendJson, serve } from './route-support';

const PATH = 'amlen-mq/health';

const HTTP_STATUSES: Readonly<Record<Status, number>> = {
  ok: 200,
  warning: 200,
  starting: 503,
  failing: 503,
};

/** Unlike the other routes, it answers HEAD, gives its body with a 503, and can be open to callers with no token. */
export function serveHealth(red: Red, monitor: Monitor): void {
  const { amlenMq } = red.settings;
  const isPublic = isRecord(amlenMq) && amlenMq.publicHealth === true;

  serve(red, `GET ${PATH}`, PATH, (request, response, next) => {
    if (!['GET', 'HEAD'].includes(request.method ?? '') || request.path !== '/') return next();
    const query = queryOf(request);
    const answer = (isBrief: boolean): void => {
      const report = healthOf(monitor.figures(), query.getAll('rule'));
      const { status } = report;
      // A restart cures no outage and no held message, so a liveness probe fails only if nothing answers.
      sendJson(response, query.has('live') ? 200 : HTTP_STATUSES[status], isBrief ? { status } : report);
    };
    if (isPublic && !request.headers.authorization) answer(true);
    else red.auth.needsPermission('amlen-mq.read')(request, response, () => answer(false));
  });
}
