// This version's binary, checked against the hash that was packed with us.

const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { extname, join } = require("node:path");
const process = require("node:process");
const { pipeline } = require("node:stream/promises");
const { createGunzip } = require("node:zlib");
const { cached } = require("./cache.js");
const { Failure } = require("./failure.js");
const { assetName, requireGlibc } = require("./platform.js");

exports.released = async ({ name, prefix, cache }) => {
  const { version, files, url: usual } = require("../release.json");
  const asset = assetName(name, process);
  const expected = files[asset];
  if (!expected) {
    const others = Object.keys(files).join(", ") || "none";
    throw new Failure(
      `There is no binary for ${process.platform} on ${process.arch}.`,
      `This package has ${others}. ${prefix}_SOURCE builds from source.`,
    );
  }
  const file = name + extname(asset);
  const mirror = `${prefix}_RELEASE_URL`;
  const base = (process.env[mirror]?.trim() || usual).replace(/\/+$/, "");
  const folder = await cached({
    cache,
    key: `${version}-${expected.sha256.slice(0, 12)}`,
    isWhole: (folder) =>
      fs.statSync(join(folder, file), { throwIfNoEntry: false })?.size === expected.size,
    async fill(scratch) {
      requireGlibc();
      const folder = join(scratch, "release");
      fs.mkdirSync(folder);
      const megabytes = Math.ceil(expected.size / 2 ** 20);
      console.error(`Downloading ${name} ${version} (${megabytes} MB unpacked)`);
      const url = `${base}/download/v${version}/${asset}.gz`;
      await download(url, expected, join(folder, file)).catch((error) => {
        const message = `Could not download ${asset}: ${reasonFor(error)}.`;
        throw new Failure(message, hintFor(error, mirror));
      });
      return folder;
    },
  });
  const target = join(folder, file);
  return { target, argv: [target] };
};

async function download(url, expected, path) {
  const hash = createHash("sha256");
  const show = progress(expected.size);
  let bytes = 0;
  async function* check(chunks) {
    for await (const chunk of chunks) {
      if ((bytes += chunk.length) > expected.size) break;
      hash.update(chunk);
      show(bytes);
      yield chunk;
    }
    if (bytes > expected.size || hash.digest("hex") !== expected.sha256) {
      throw new Error("it does not match the checksum in this package");
    }
  }
  const response = await require("./http.js").get(url);
  await pipeline(response, createGunzip(), check, fs.createWriteStream(path, { mode: 0o755 }));
}

/** A terminal gets a moving figure, and a log gets a line for each quarter. */
function progress(total) {
  const { stderr } = process;
  const step = stderr.isTTY ? 1 : 25;
  let shown = 0;
  return (bytes) => {
    const percent = Math.floor(bytes / total * 100 / step) * step;
    if (percent === shown) return;
    shown = percent;
    stderr.write(`  ${percent}%${stderr.isTTY && percent < 100 ? "\r" : "\n"}`);
  };
}

function reasonFor({ code, message }) {
  if (code === "ECONNRESET" || code === "Z_BUF_ERROR") {
    return "the transfer was cut short";
  }
  return code === "Z_DATA_ERROR" ? "it is not a gzip file" : message || code;
}

function hintFor({ code = "", syscall }, mirror) {
  if (/CERT|SIGNATURE/.test(code)) {
    return "If your network re-signs traffic, name its authority's file in NODE_EXTRA_CA_CERTS.";
  }
  if (syscall === "write" || syscall === "open") {
    return "Check the free space, then try again.";
  }
  return `Nothing was kept. Try again, check HTTPS_PROXY, or name a mirror in ${mirror}.`;
}
