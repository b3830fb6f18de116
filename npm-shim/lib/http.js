// A GET that follows redirects, goes through a proxy, and gives up on silence.
// No error repeats a whole address, which may hold a password.

const { Buffer } = require("node:buffer");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const { isIP } = require("node:net");
const process = require("node:process");
const tls = require("node:tls");
const { urlToHttpOptions } = require("node:url");
const { expandHome } = require("./platform.js");
const { npmSettings, proxyFor } = require("./proxy.js");

const SILENCE_MS = 30_000;
const MOST_REDIRECTS = 10;

const clientFor = (url) => url.protocol === "https:" ? https : http;

function parse(text, what, base) {
  try {
    const url = new URL(text, base);
    if (["http:", "https:"].includes(url.protocol)) return url;
  } catch {
    // Reported below.
  }
  throw new Error(`${what} is not an http or https address`);
}

/** Resolves with the arguments of the request's `event`. */
function send(request, event, host, silenceMs) {
  let response;
  const giveUp = () => (response ?? request).destroy(new Error(`${host} stopped answering`));
  // Until a socket has connected, its own timeout does not run.
  const connecting = setTimeout(giveUp, silenceMs);
  // A failure during the body is raised on the request too, and is handled by the body's reader.
  request.on("error", () => {});
  request.on("response", (received) => response = received).setTimeout(silenceMs, giveUp).end();
  return once(request, event).finally(() => clearTimeout(connecting));
}

function toProxy(proxy, method, path, host) {
  // Not spread: Node 18 would take the result for a URL, and ignore our path.
  const { auth, hostname, port } = urlToHttpOptions(proxy);
  const headers = { host };
  if (auth) {
    headers["proxy-authorization"] = `Basic ${Buffer.from(auth).toString("base64")}`;
  }
  return { hostname, port, method, path, headers, servername: serverName(hostname) };
}

const serverName = (host) => isIP(host) ? "" : host;

/** Giving any authorities replaces all of Node's own, so those are given again. */
function authorities(npm) {
  const cafile = npm("cafile");
  if (!cafile) return undefined;
  const files = { "npm's cafile": cafile, NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS };
  const added = Object.entries(files).filter(([, path]) => path).flatMap(([setting, path]) => {
    try {
      return [readFileSync(expandHome(path), "utf8")];
    } catch ({ code }) {
      // npm and Node go on without it too.
      console.error(`Ignoring ${setting}: ${path} cannot be read (${code}).`);
      return [];
    }
  });
  return [...tls.rootCertificates, ...added];
}

async function request(url, { npm, ca, silenceMs }) {
  const through = proxyFor(url, process.env, npm);
  if (!through) return clientFor(url).request(url, { ca });

  const proxy = parse(through, "the proxy");
  if (url.protocol === "http:") {
    return clientFor(proxy).request({ ...toProxy(proxy, "GET", url.href, url.host), ca });
  }
  const destination = `${url.hostname}:${url.port || 443}`;
  const tunnel = clientFor(proxy).request({
    ...toProxy(proxy, "CONNECT", destination, destination),
    ca,
  });
  const name = `the proxy ${proxy.host}`;
  const [{ statusCode }, socket] = await send(tunnel, "connect", name, silenceMs);
  if (statusCode !== 200) throw new Error(`${name} answered ${statusCode}`);
  const { hostname: host } = urlToHttpOptions(url);
  const createConnection = () => tls.connect({ socket, ca, host, servername: serverName(host) });
  return https.request(url, { createConnection, defaultPort: 443 });
}

/** Resolves with the body of a 200 response, as a stream. */
exports.get = async (address, { silenceMs = SILENCE_MS } = {}) => {
  const npm = npmSettings(process.env);
  const settings = { npm, ca: authorities(npm), silenceMs };
  let url = parse(address, "the release address");
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const [response] = await send(await request(url, settings), "response", url.host, silenceMs);
    const { statusCode, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!headers.location) {
      throw new Error(`${url.origin}${url.pathname} answered ${statusCode}`);
    }
    url = parse(headers.location, "a redirect", url);
  }
  throw new Error("it is redirected without end");
};
