import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { DatabaseSync } from "node:sqlite";
import { dirname, join } from "pathe";
import { split } from "shlex";
import { exists, filesIn, readText, remove } from "../src/lib/files.ts";
import { ledgerPath } from "../src/listener/ledger/ledger.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { EXECUTABLE, until } from "../tools/machine.ts";
import { survivesKill } from "../tools/release/service_trial.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { needs } from "./support/needs.ts";

const { test } = needs("Linux");

/** A machine whose `systemctl` only takes notes, and reports what is in `~/state`. */
function withSystemd(options = {}) {
  const connected = connectedMachine({}, options);
  const { machine } = connected;
  machine.script("systemctl", 'echo "$*" >> ~/calls; [ "$2" != show ] || cat ~/state');
  machine.script("job", 'echo "job sees [$SECRET]"');
  const setState = (text) => machine.write(join(machine.userHome, "state"), text);
  setState("MainPID=42\nActiveState=active\nSubState=running\n");
  const unitPath = join(machine.userHome, ".config/systemd/user/papaya-agent.service");
  return {
    ...connected,
    setState,
    unitPath,
    install: (flags = [], options = {}) =>
      machine.run(["service", "install", "--run", "job", ...flags], options),
    calls: () => readText(join(machine.userHome, "calls"))?.replaceAll("--user ", "") ?? "",
    setting: (name) => new RegExp(`^${name}=(.*)`, "m").exec(readText(unitPath))[1],
    /** Starts the unit's command with only what systemd would give it. */
    startUnit() {
      const [program, ...args] = split(this.setting("ExecStart"));
      const own = Array.from(
        readText(unitPath).matchAll(/^Environment=(.*)/gm),
        ([, word]) => /(\w+)=(.*)/.exec(split(word)[0]).slice(1),
      );
      const env = { PATH: undefined, PAPAYA_API_URL: undefined, ...Object.fromEntries(own) };
      return machine.start(args, { program, env, cwd: machine.userHome });
    },
  };
}

test("an installed service works events in the folder that it was installed from", async () => {
  await using rig = withSystemd();
  const { papaya, machine } = rig;
  const { code, stdout } = await rig.install(["--max-concurrent", "2", "--exclude=--nothing"]);
  strictEqual(code, 0);
  match(stdout, /listens as @scout in .*home dir\/work/);
  match(rig.calls(), /^daemon-reload\nenable papaya-agent.service\nrestart papaya-agent.service\n/);

  machine.write(join(machine.home, "service.env"), '\uFEFF# Keys\r\nexport SECRET="a b"\r\n');
  const service = rig.startUnit();
  papaya.events.assign();
  await service.shows(/job sees \[a b\]/);
  match(service.stderr, /in .*home dir\/work/);
  strictEqual(papaya.requestsTo("/me/connection")[0].body.capabilities.max_concurrent_subjects, 2);
  strictEqual((await service.kill()).code, 0);

  machine.write(join(machine.home, "service.env"), 'A=1\nSECRET="a b\n');
  strictEqual((await rig.startUnit().finished).code, 78);
  for (const command of [["service", "status"], ["doctor"]]) {
    match((await machine.run(command)).stdout, /Line 2 of .*service.env has a quote/);
  }
});

test("an installed service works in each --repo, wherever it is started", async () => {
  await using rig = withSystemd();
  const { papaya, machine } = rig;
  await machine.repository({ "a.txt": "a\n" });
  for (const name of ["shop", "billing"]) await machine.git(["clone", ".", `../src/${name}`]);
  machine.script("job", 'echo "job is in $PWD"');
  const { code, stderr } = await rig.install(["--repo", "../src/shop", "--repo", "~/src/billing"]);
  strictEqual(code, 0, stderr);
  const service = rig.startUnit();
  for (const repo of ["billing", "shop"]) {
    papaya.events.assign({ record: { repo } });
    await service.shows(new RegExp(`job is in .*home dir/src/${repo}`));
  }
});

test("a service masks what service.env holds, whatever its name", async () => {
  await using rig = withSystemd();
  const { papaya, machine } = rig;
  machine.script("job", 'echo "job sees [$OWN] of ${#OWN} characters"');
  machine.write(join(machine.home, "service.env"), "OWN=dummy-1234");
  await rig.install();
  papaya.events.assign();
  await rig.startUnit().shows(/job sees \[\*\*\*\] of 10 characters/);
});

test("a service carries the --allow flags, and takes a variable from service.env", async () => {
  await using rig = withSystemd();
  const { machine } = rig;
  machine.script("socat", "");
  const flags = ["--allow-port=5432", "--allow-read=..", "--allow-env=OWN"];
  const install = () =>
    machine.run(["service", "install", "--harness", "claude-code", "--print", ...flags], {
      env: { OWN: "dummy-1234" },
    });
  match((await install()).stderr, /OWN, which is not set.\n.*service\.env/);
  machine.write(join(machine.home, "service.env"), "OWN=dummy-1234");
  const { stdout } = await install();
  deepStrictEqual([...flags, "dummy-1234"].filter((word) => stdout.includes(word)), flags);
});

test("a service whose token is rejected says so, and starts again once a token works", async () => {
  await using rig = withSystemd();
  const { papaya, machine } = rig;
  await rig.install(["--poll-interval", "0.1"]);
  const service = rig.startUnit();
  papaya.events.assign();
  await service.shows(/succeeded/);
  papaya.directory.revoke(rig.connection);
  await service.shows(/starts again once its token works/);

  const { code, stdout } = await machine.run(["service", "status"]);
  match(stdout, /not running \(waiting for a token that works\)\n.*rejected the token.*connect\n/);
  strictEqual(code, 1);
  match((await machine.run(["doctor"])).stdout, /FAIL +service .*rejected the token/);
  strictEqual((await service.kill()).code, 0);

  const waiting = rig.startUnit();
  await waiting.shows(/starts again once its token works/);
  writeConnectedHome(machine.home, papaya, papaya.connect(), { at: new Date() });
  ok(![0, Number(rig.setting("RestartPreventExitStatus"))].includes((await waiting.finished).code));
  papaya.events.assign();
  await rig.startUnit().shows(/succeeded/);
});

const INCURABLE = [
  ["a ledger from a newer version", [], /newer papaya-agent/, ({ machine, connection }) => {
    const path = machine.write(ledgerPath(machine.home, connection.id), "");
    using ledger = new DatabaseSync(path);
    ledger.exec("PRAGMA user_version = 999");
  }],
  ["a repository that is gone", ["--worktrees"], /need git and a repository/, ({ machine }) => {
    remove(join(machine.work, ".git"));
  }],
  ["a folder that is gone", [], /home dir\/work/, ({ machine }) => remove(machine.work)],
];
for (const [trouble, flags, message, cause] of INCURABLE) {
  test(`${trouble} stops the service for good`, async () => {
    await using rig = withSystemd();
    await rig.machine.repository({ "a.txt": "a" });
    await rig.install(flags);
    cause(rig);
    const { code, stderr } = await rig.startUnit().finished;
    match(stderr, message);
    strictEqual(code, Number(rig.setting("RestartPreventExitStatus")));
  });
}

test("a service lets a dispatched job into each directory that the agent allows", async () => {
  await using rig = withSystemd({ entry: { allowed_working_directories: [".", "~/other"] } });
  const other = join(rig.machine.userHome, "other");
  Deno.mkdirSync(other);
  rig.machine.script("job", "pwd");
  await rig.install();
  const job = rig.papaya.jobs.queue({ working_directory_hint: other });
  rig.startUnit();
  strictEqual((await until(() => job.results[0])).output, other);
});

test("on a machine with no connect, a service takes every agent's jobs and no event", async () => {
  const config = { connect: undefined, connect_by_harness: undefined };
  await using rig = withSystemd({ config });
  const { papaya, machine } = rig;
  const agent = papaya.directory.addAgent("Builder");
  writeConnectedHome(machine.home, papaya, papaya.connect({ agent }), { config });
  match((await rig.install()).stdout, /as @scout in .*\n.*as @builder in /);
  const jobs = [papaya.jobs.queue({}), papaya.jobs.queue({}, agent)];
  rig.startUnit();
  await until(() => jobs.every(({ results }) => results[0]?.exit_code === 0));
  deepStrictEqual(papaya.requestsTo("/events"), []);
});

test("a failure that may pass lets the service be restarted", async () => {
  await using rig = withSystemd();
  await rig.install();
  await rig.machine.start(["listen", "--run", "job"]).shows(/listening/);
  const { code, stderr } = await rig.startUnit().finished;
  match(stderr, /already running/);
  strictEqual(code, 1);
  strictEqual(rig.setting("Restart"), "on-failure");
  rig.setState("MainPID=0\nActiveState=activating\nSubState=auto-restart\n");
  match((await rig.machine.run(["service", "status"])).stdout, /auto-restart.*\n +Why: .*already/);
});

test("install refuses beside another listener, but replaces its own", async () => {
  await using rig = withSystemd();
  const other = rig.machine.start(["listen", "--run", "job"]);
  await other.shows(/listening/);
  const { code, stderr } = await rig.install();
  match(stderr, /already running for @scout.*\nStop it/);
  deepStrictEqual([code, exists(rig.unitPath)], [1, false]);
  await other.kill();

  await rig.install();
  const own = rig.startUnit();
  await own.shows(/listening/);
  rig.setState(`MainPID=${own.pid}\nActiveState=active\nSubState=running\n`);
  strictEqual((await rig.install()).code, 0);
});

test("a service that starts signed out waits for connect, which speaks of it", async () => {
  await using rig = withSystemd();
  const { papaya, machine } = rig;
  const stdin = `${papaya.user.email}\n${papaya.user.password}\n`;
  const connect = () => machine.run(["connect", "--password", "--no-install"], { stdin });
  await rig.install();
  await machine.run(["logout"]);
  const waiting = rig.startUnit();
  await waiting.shows(/starts again once its token works/);
  match((await connect()).stdout, /"default" starts within a minute/);
  strictEqual((await waiting.finished).code, 75);

  rig.setState("MainPID=0\nActiveState=failed\nSubState=failed\n");
  match((await connect()).stdout, /is stopped. Start it with: systemctl --user restart papaya-/);
});

test("a unit is found by a manager, and by a shell, that lacks XDG_CONFIG_HOME", async () => {
  await using rig = withSystemd();
  const { machine, unitPath } = rig;
  machine.script(
    "systemctl",
    `unit="${unitPath}"
    case "$2 $3" in
      "enable /"*) mkdir -p "\${unit%/*}"; ln -s "$3" "$unit" ;;
      enable*|restart*) [ -f "$unit" ] ;;
      disable*) rm "$unit" ;;
    esac`,
  );
  const env = { XDG_CONFIG_HOME: join(machine.userHome, "config") };
  const { code, stderr } = await rig.install([], { env });
  strictEqual(code, 0, stderr);
  strictEqual((await machine.run(["service", "uninstall"])).code, 0);
  deepStrictEqual(filesIn(join(env.XDG_CONFIG_HOME, "systemd/user")), []);
});

test("a service records nothing that ends with this login", async () => {
  await using rig = withSystemd();
  const { machine } = rig;
  const run = join(machine.root, "run");
  const temporary = machine.write(join(run, "project/job"), "", 0o755);
  Deno.symlinkSync(machine.bin, join(run, "shell-7"));
  const env = { XDG_RUNTIME_DIR: run, PATH: `${run}/shell-7:${run}/project:/usr/bin:/bin` };
  const cases = [
    [[], { cwd: dirname(temporary) }, /rely on .*run\/project, .*\nMove it/],
    [["--run", temporary], {}, /rely on .*project\/job/],
    [["--run", `${run}/shell-7/job`], {}, /Name it as .*\/bin\/job/],
    [[], { env: { NODE_EXTRA_CA_CERTS: temporary } }, /rely on .*project\/job/],
    [[], { env: { PAPAYA_AGENT_BIN: temporary } }, /rely on .*project\/job/],
  ];
  for (const [flags, options, message] of cases) {
    match(
      (await rig.install(flags, { ...options, env: { ...env, ...options.env } })).stderr,
      message,
    );
  }
  ok(!exists(rig.unitPath));

  await rig.install([], { env: { ...env, CODEX_HOME: "codex", PAPAYA_SESSION_LOG: "1" } });
  strictEqual(rig.setting("Environment"), `PATH=${machine.bin}:/usr/bin:/bin`);
  match(readText(rig.unitPath), /CODEX_HOME=\/.*\/work\/codex"\n[^]*PAPAYA_SESSION_LOG=1/);
});

test("a service's file holds no secret, and the user is told what was left out", async () => {
  await using rig = withSystemd();
  const env = {
    PAPAYA_AGENT_TOKEN: rig.connection.token,
    ANTHROPIC_API_KEY: "hush-1",
    HTTPS_PROXY: "http://me:hush-2@127.0.0.1:9",
    PAPAYA_STALL_AFTER: "90",
    PATH: `/x/node_modules/.bin:.:${rig.machine.env.PATH}`,
  };
  const { stderr } = await rig.install([], { env });
  match(stderr, /does not get ANTHROPIC_API_KEY, HTTPS_PROXY,[^]*service\.env/);
  doesNotMatch(readText(rig.unitPath), /hush|pagc_/);
  match(readText(rig.unitPath), /^Environment=PAPAYA_STALL_AFTER=90$/m);
  strictEqual(rig.setting("Environment"), `PATH=${rig.machine.env.PATH}`);
});

test("a service that is restarted after kill -9 finishes its job", async () => {
  await using rig = withSystemd();
  let unit;
  const start = () => {
    const own = unit = rig.startUnit();
    own.finished.then(({ code }) => own === unit && code !== 0 && start());
  };
  const stop = async () => {
    const own = unit;
    unit = undefined;
    await own?.kill().catch(() => {});
  };
  const options = { hostname: "127.0.0.1", port: 0, onListen() {} };
  await using manager = Deno.serve(options, async ({ url }) => {
    if (/restart|stop/.test(url)) await stop();
    if (/restart/.test(url)) start();
    return new Response(`MainPID=${unit?.pid ?? 0}`);
  });
  const address = `http://127.0.0.1:${manager.addr.port}/`;
  rig.machine.program("systemctl", `print(await (await fetch("${address}" + args[1])).text())`);
  await survivesKill(rig, EXECUTABLE).finally(stop);
});

test("--print shows the file that install writes, and changes nothing", async () => {
  await using rig = withSystemd();
  const { stdout } = await rig.install(["--print"]);
  deepStrictEqual([exists(rig.unitPath), rig.calls(), rig.papaya.requests], [false, "", []]);
  await rig.install();
  strictEqual(readText(rig.unitPath), stdout);
});

test("install refuses what could never run, and leaves no file", async () => {
  await using rig = withSystemd();
  const cases = [
    [["--run", "missing"], /"missing" is not on PATH/],
    [["--run", `job ${rig.connection.token}`], /seems to hold a token/],
    [["--working-directory", "/"], /system folder/],
    [["--name", "../x"], /--name cannot be/],
    [["--once"], /--once/],
  ];
  for (const [flags, message] of cases) {
    const { code, stderr } = await rig.install(flags);
    match(stderr, message);
    ok(code > 0);
  }
  strictEqual(rig.calls(), "");
  rig.machine.script("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
  match((await rig.install()).stderr, /daemon-reload failed: Failed to connect to bus\n.*login/);
  ok(!exists(rig.unitPath));
});

test("status lists each service, and uninstall removes only the one named", async () => {
  await using rig = withSystemd();
  const service = (...args) => rig.machine.run(["service", ...args]);
  strictEqual((await service("status")).code, 1);
  strictEqual((await service("uninstall")).stdout, "No service is installed.\n");
  await rig.install();
  await rig.install(["--name", "second"]);
  const listed = async () => JSON.parse((await service("status", "--json")).stdout);
  deepStrictEqual((await listed()).map(({ name, pid }) => [name, pid]), [["default", 42], [
    "second",
    42,
  ]]);

  strictEqual((await service("uninstall")).code, 0);
  match(rig.calls(), /stop papaya-agent.service\ndisable papaya-agent.service/);
  deepStrictEqual((await listed()).map(({ name }) => name), ["second"]);
  match((await service("uninstall")).stderr, /No service is named "default".\n.*second/);

  // A manager that has never found the unit.
  rig.machine.script("systemctl", '[ "$2" = stop ] && exit 5; exit 1');
  strictEqual((await service("uninstall", "--name", "second")).code, 0);
  deepStrictEqual(await listed(), []);
});
