/** The `Channel` of a host's protocol, with no process behind it. */
export function recordingChannel() {
  const news = [];
  const channel = {
    written: [],
    isClosed: false,
    /** Each value of this member of the news so far. */
    told: (name) => news.flatMap((item) => item[name] ?? []),
    write: (message) => channel.written.push(message),
    tell: (item) => news.push(item),
    close: () => channel.isClosed = true,
  };
  return channel;
}
