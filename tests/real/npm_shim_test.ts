/** The npm package's first runs and endings, on the oldest Node that it supports. */

import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { rootCertificates } from "node:tls";
import { join } from "pathe";
import { processExists } from "../../src/lib/platform.ts";
import { Machine, until } from "../../tools/machine.ts";
import { condaPackage, systemProgram } from "../../tools/peers/mod.ts";
import { serveRelease } from "../../tools/release/local_release.ts";
import { writePackage } from "../../tools/release/npm_packages.ts";
import { BAD_DOWNLOADS } from "../support/release.ts";

const node = join(await condaPackage("nodejs", "18"), "node");
/** The padding makes a download take more than one chunk. */
const BINARY = `#!/bin/sh\neval "$1"; exit\n${
  crypto.getRandomValues(new Uint8Array(60_000)).toBase64()
}\n`;

/** A package whose binary runs its first argument as a shell command. */
async function shimmed(prepare = () => ({})) {
  const stack = new AsyncDisposableStack();
  const machine = stack.use(new Machine());
  const served = stack.use(
    await serveRelease(machine, { "papaya-agent": BINARY }, await prepare(machine)),
  );
  const folder = writePackage(served.folder, "papaya-agent", served.release);
  const bin = join(folder, "bin.js");
  return {
    machine,
    served,
    folder,
    bin,
    start: (...args) => machine.start([bin, ...args], { program: node }),
    run: (args, options = {}) => machine.run([bin, ...args], { program: node, ...options }),
    cached: () => globSync(".cache/papaya-agent/*", { cwd: machine.userHome }),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

Deno.test("the shim downloads once, and passes on arguments, stdio and the exit status", async () => {
  await using shim = await shimmed();
  const args = ['cat; printf "[%s]" "$2" "$3"; echo oops >&2; exit 75', "a b $c", ""];
  const first = await shim.run(args, { stdin: "in" });
  deepStrictEqual([first.code, first.stdout], [75, "in[a b $c][]"]);
  match(first.stderr, /^Downloading papaya-agent [^]*100%\noops\n$/);
  deepStrictEqual([(await shim.run(args)).stderr, shim.served.downloads], ["oops\n", 1]);

  Deno.removeSync(join(shim.machine.userHome, shim.cached()[0], "papaya-agent"));
  strictEqual((await shim.run(args)).code, 75);
});

Deno.test("a bad download is never run or kept, and the next run succeeds", async (t) => {
  await using shim = await shimmed();
  for (const [fault, alter] of Object.entries(BAD_DOWNLOADS)) {
    await t.step(fault, async () => {
      shim.served.alter = alter;
      const { code, stdout, stderr } = await shim.run(["echo ran"]);
      deepStrictEqual([code, stdout, shim.cached()], [1, "", []]);
      match(
        stderr,
        /Could not download .*(checksum in this package|cut short|not a gzip file)\.\nNothing was kept/,
      );
    });
  }
  shim.served.alter = undefined;
  strictEqual((await shim.run(["echo ran"])).stdout, "ran\n");
});

Deno.test("eight first runs at once all succeed", async () => {
  await using shim = await shimmed();
  const { served } = shim;
  served.alter = (bytes) => until(() => served.downloads === 8).then(() => bytes);
  const runs = await Promise.all(Array.from({ length: 8 }, () => shim.run(["echo ran"])));
  deepStrictEqual(runs.map(({ stdout }) => stdout), Array(8).fill("ran\n"));
  strictEqual(shim.cached().length, 1);
});

Deno.test("later downloads push an old one out of the cache, but not while it runs", async () => {
  await using shim = await shimmed();
  const running = shim.start("echo up; exec sleep 100");
  await running.shows(/^up/);
  const [used] = shim.cached();
  const download = async (version) => {
    const { machine } = shim;
    await using served = await serveRelease(machine, { "papaya-agent": BINARY }, { version });
    const bin = join(writePackage(served.folder, "papaya-agent", served.release), "bin.js");
    strictEqual((await machine.run([bin, "true"], { program: node })).code, 0);
  };
  for (const version of ["7.0.0", "8.0.0", "9.0.0"]) await download(version);
  ok(shim.cached().includes(used));
  await running.kill();
  await download("10.0.0");
  deepStrictEqual([shim.cached().includes(used), shim.cached().length], [false, 3]);
});

const stalling = (bytes) =>
  new ReadableStream({ start: (body) => body.enqueue(bytes.subarray(0, 40_000)) });

Deno.test("an interrupted download leaves nothing, and does not exit 0", async () => {
  await using shim = await shimmed();
  shim.served.alter = stalling;
  const run = shim.start("true");
  await run.shows(/%/);
  strictEqual((await run.kill("SIGINT")).signal, "SIGINT");
  deepStrictEqual(shim.cached(), []);
});

Deno.test("a server that goes silent is given up, before or during the body", async () => {
  await using shim = await shimmed();
  const url = `${shim.machine.env.PAPAYA_AGENT_RELEASE_URL}/storage/${
    Object.keys(shim.served.release.files)
  }.gz`;
  const code = `require("${shim.folder}/lib/http.js").get("${url}", { silenceMs: 300 })
    .then((body) => require("node:stream/consumers").buffer(body)).catch((e) => console.log(e.message))`;
  const over = Promise.withResolvers();
  for (const alter of [stalling, () => over.promise]) {
    shim.served.alter = alter;
    match((await shim.machine.run(["-e", code], { program: node })).stdout, /stopped answering/);
  }
  over.resolve("");
});

for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) {
  Deno.test(`${signal} reaches the binary, and the shim ends as it does`, async () => {
    await using shim = await shimmed();
    const trapping = shim.start(
      `trap 'exit 7' ${signal.slice(3)}; echo up; while :; do sleep 0.02; done`,
    );
    await trapping.shows(/^up/);
    strictEqual((await trapping.kill(signal)).code, 7);

    const dying = shim.start("echo $$; exec sleep 100");
    const [pid] = await dying.shows(/^\d+/);
    strictEqual((await dying.kill(signal)).signal, signal);
    ok(!processExists(Number(pid)));
  });
}

Deno.test("Ctrl-C on a terminal reaches the binary once", async () => {
  await using shim = await shimmed();
  // The shim takes signals in order, so a forwarded interrupt would come before the hang-up.
  const counter = `let count = 0;
    process.on("SIGINT", () => ++count === 1 && process.kill(process.ppid, "SIGHUP"));
    process.on("SIGHUP", () => { console.log("count", count); process.exit(); });
    console.log("ready"); setInterval(() => {}, 1000);`;
  const script = shim.machine.write(join(shim.machine.root, "counter.js"), counter);
  const command = `exec ${node} ${shim.bin} 'exec ${node} ${script}'`;
  const terminal = shim.machine.start(["-qec", command, "/dev/null"], {
    program: await systemProgram("script", "bsdutils"),
  });
  await terminal.shows(/ready/);
  await terminal.write("\x03");
  strictEqual((await terminal.shows(/count \D*(\d)\s/))[1], "1");
});

for (
  const [system, pretence, complaint] of [
    [
      "an unsupported system",
      `Object.defineProperty(process, "arch", { value: "s390x" })`,
      /no binary for \w+ on s390x/,
    ],
    ["musl", "process.report.getReport = () => ({ header: {} })", /needs glibc/],
  ]
) {
  Deno.test(`${system} is named before anything is downloaded`, async () => {
    await using shim = await shimmed();
    const preload = shim.machine.write(join(shim.machine.root, "pretence.js"), pretence);
    const { code, stderr } = await shim.run(["true"], {
      env: { NODE_OPTIONS: `--require ${preload}` },
    });
    deepStrictEqual([code, shim.served.downloads], [1, 0]);
    match(stderr, complaint);
  });
}

Deno.test("a source that is not this project is refused", async () => {
  await using shim = await shimmed();
  const { work } = shim.machine;
  for (
    const [source, complaint] of [[work, /does not name this project/], [
      `file://${work}`,
      /git failed/,
    ]]
  ) {
    const { code, stderr } = await shim.run([], { env: { PAPAYA_AGENT_SOURCE: source } });
    strictEqual(code, 1);
    match(stderr, complaint);
  }
});

Deno.test("a build from a git URL runs with its variables, also when the remote is silent", async () => {
  await using shim = await shimmed();
  const { machine } = shim;
  const command = {
    launcher: "env",
    deno: "env",
    flags: ["-u"],
    bundle: "x",
    env: { BUILT: "yes" },
  };
  await machine.repository({ ".dvmrc": "1.2.3", "tools/release/install.ts": "" });
  machine.script(
    "deno",
    `[ "$1" = run ] || exec echo "deno 1.2.3 (stable)"
    mkdir "$7"; ln -s /usr/bin/env "$7"; echo '${JSON.stringify(command)}' > "$7/command.json"`,
  );
  const run = () => shim.run([], { env: { PAPAYA_AGENT_SOURCE: `file://${machine.work}` } });
  match((await run()).stdout, /^BUILT=yes$/m);
  // As git leaves ssh behind, with the same output open.
  machine.script("git", "sleep 100");
  const { stdout, stderr } = await run();
  match(stderr, /out of reach/);
  match(stdout, /^BUILT=yes$/m);
});

Deno.test("a download goes through a proxy, whoever names it", async (t) => {
  let authority;
  await using shim = await shimmed(async (machine) => {
    authority = join(machine.root, "cert.pem");
    const make =
      "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=mirror.test";
    await machine.run([...make.split(" "), "-addext", "subjectAltName=DNS:mirror.test"], {
      program: await systemProgram("openssl"),
      cwd: machine.root,
    });
    const [cert, key] = [authority, join(machine.root, "key.pem")].map((path) =>
      Deno.readTextFileSync(path)
    );
    return { tls: { cert, key } };
  });
  const { machine, served } = shim;
  using cleanup = new DisposableStack();
  const owned = (socket) => cleanup.adopt(socket.on("error", () => {}), () => socket.destroy());
  const proxy = createServer().on("connect", ({ url, headers }, near) => {
    owned(near);
    if (
      url !== "mirror.test:443" || headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`
    ) {
      return near.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    }
    const far = owned(connect(served.port, "127.0.0.1"));
    near.write("HTTP/1.1 200 OK\r\n\r\n");
    near.pipe(far).pipe(near);
  });
  await new Promise((listening) => proxy.listen(0, "127.0.0.1", listening));
  cleanup.defer(() => proxy.close());
  const address = (password) => `http://me:${password}@127.0.0.1:${proxy.address().port}`;
  const good = address("p%40ss");
  const npmrc = machine.write(
    join(machine.root, "npmrc"),
    `https-proxy = "${good}"\r\ncafile=${authority}\r\n`,
  );
  const cases = [
    ["HTTPS_PROXY", { HTTPS_PROXY: good, NODE_EXTRA_CA_CERTS: authority }, /100%/],
    [".npmrc", { npm_config_userconfig: npmrc }, /100%/],
    ["NODE_EXTRA_CA_CERTS beside npm's cafile", {
      HTTPS_PROXY: good,
      NODE_EXTRA_CA_CERTS: authority,
      npm_config_cafile: machine.write(join(machine.root, "other.pem"), rootCertificates[0]),
    }, /100%/],
    ["a cafile that is missing", {
      HTTPS_PROXY: good,
      NODE_EXTRA_CA_CERTS: authority,
      npm_config_cafile: "~/gone.pem",
    }, /Ignoring npm's cafile: ~\/gone\.pem cannot be read[^]*100%/],
    ["an untrusted certificate", { HTTPS_PROXY: good }, /certificate[^]*NODE_EXTRA_CA_CERTS/],
    [
      "a wrong password",
      { HTTPS_PROXY: address("secret") },
      /the proxy 127\.0\.0\.1:\d+ answered 407/,
    ],
  ];
  for (const [n, [situation, env, outcome]] of cases.entries()) {
    await t.step(situation, async () => {
      const own = {
        PAPAYA_AGENT_RELEASE_URL: "https://mirror.test",
        XDG_CACHE_HOME: `${machine.root}/${n}`,
      };
      const { stderr } = await shim.run(["true"], { env: { ...env, ...own } });
      match(stderr, outcome);
      ok(!stderr.includes("secret"));
    });
  }
});
