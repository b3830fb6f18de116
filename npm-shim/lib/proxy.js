// Which proxy a download goes through. Node 18 reads none of these settings itself.

const { readFileSync } = require("node:fs");
const { BlockList, isIP } = require("node:net");
const { homedir } = require("node:os");
const { join } = require("node:path");

const LOOPBACK = "localhost,127.0.0.0/8,::1";

/** Looks up npm's settings: in the environment, else in the user's and the machine's `.npmrc`. */
exports.npmSettings = (env) => {
  const files = [
    env.npm_config_userconfig || join(homedir(), ".npmrc"),
    env.npm_config_globalconfig,
  ];
  const text = files.map((path) => {
    try {
      return readFileSync(path, "utf8");
    } catch {
      return "";
    }
  }).join("\n");
  return (key) => {
    const variable = `npm_config_${key.replaceAll("-", "_")}`;
    const line = new RegExp(`^[ \\t\\ufeff]*${key}[ \\t]*=[ \\t]*(.*?)\\s*$`, "m");
    const written = line.exec(text)?.[1].replace(/^(["'])(.*)\1$/, "$2")
      .replace(/\$\{(\w+)\}/g, (_, name) => env[name] ?? "");
    const value = env[variable] || env[variable.toUpperCase()] || written;
    return ["", "null", "false"].includes(value) ? undefined : value;
  };
};

exports.proxyFor = (url, env, npm) => {
  const either = (name) => env[name] || env[name.toUpperCase()];
  const exempt = [LOOPBACK, either("no_proxy"), npm("noproxy")].join(",").split(/[\s,]+/);
  if (exempt.some((rule) => rule && covers(rule.toLowerCase(), url))) {
    return undefined;
  }
  const proxy = url.protocol === "https:"
    ? either("https_proxy") || npm("https-proxy") || npm("proxy")
    : either("http_proxy") || npm("proxy");
  return proxy && (proxy.includes("://") ? proxy : `http://${proxy}`);
};

/** A rule is `*`, an address, a CIDR range, or a domain with its subdomains and perhaps a port. */
function covers(rule, url) {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  if (rule === "*" || rule === host) return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (network) {
    const family = isIP(network);
    if (!family || isIP(host) !== family || bits > (family === 4 ? 32 : 128)) {
      return false;
    }
    const range = new BlockList();
    range.addSubnet(network, Number(bits), `ipv${family}`);
    return range.check(host, `ipv${family}`);
  }
  const [, domain, port] = /^\*?\.?(.*?)(?::(\d+))?$/.exec(rule);
  const actualPort = url.port || (url.protocol === "https:" ? "443" : "80");
  return `.${host}`.endsWith(`.${domain}`) && (!port || port === actualPort);
}
