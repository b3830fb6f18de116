/** Steps, each with the requests that it made, less all that differs from one run to the next. */
export function recorder({ papaya, machine }, comparableRequests) {
  const transcript = {};
  /** Ids are named in the order that they first appear, since each run has its own. */
  const ids = new Map();
  const note = (step, outcome) => {
    const requests = comparableRequests(papaya.requests.splice(0));
    const text = JSON.stringify({ ...outcome, requests })
      .replace(
        /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g,
        (id) => ids.getOrInsert(id, `id${ids.size}`),
      )
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)|\d{8}T\d{6}Z/g, "time")
      .replace(/pagc_\w+|whsec_[\w+/=]+|\b[0-9a-f]{32}\b/g, "token")
      .replaceAll(papaya.url, "server")
      .replaceAll(machine.root, "");
    transcript[`${Object.keys(transcript).length + 1}. ${step}`] = JSON.parse(text);
  };
  return { note, transcript };
}
