/**
 * The variables of a job's shell.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { privateVariables, secretsByVariable } from "../../lib/redact.ts";
import { hasLogin } from "./tool_settings.ts";

const NEEDED = new RegExp(`^(${
  [
    "PATH|PWD|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_[A-Z]+|NO_COLOR|CI",
    "SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS",
    "CC|CXX|(C|CXX|CPP|LD)FLAGS|CPATH|(LD_)?LIBRARY_PATH|PKG_CONFIG_PATH|DEVELOPER_DIR|SDKROOT",
    "NODE_ENV|PYENV_VERSION|RBENV_VERSION|PYTHON(UTF8|UNBUFFERED|DONTWRITEBYTECODE)",
    "GO(ROOT|FLAGS|TOOLCHAIN|PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|EXPERIMENT)|CGO_[A-Z]+",
    "RUSTFLAGS|RUSTUP_TOOLCHAIN|RUST_BACKTRACE|JAVA_HOME|MAVEN_HOME",
    "PAPAYA_(JOB_ID|WORK_ITEM_ID|WORKING_DIRECTORY|SUBJECT|EVENT_KIND|(EVENT|CONTEXT)_FILE)",
    // Windows starts no program without these.
    "Path|PATHEXT|SystemRoot|SystemDrive|ComSpec|WINDIR|ProgramFiles",
  ].join("|")
})$`);

/** The names in `env` that the shell gets: those that tools need, and those that were `allowed`. */
export function inheritedNames(env: Env, allowed: readonly string[]): string[] {
  const withheld = [...privateVariables(env), ...secretsByVariable(env).keys()];
  const isNeeded = (name: string, value: string): boolean =>
    name === "PATH" || (NEEDED.test(name) && !withheld.includes(name) && !hasLogin(value));
  return Object.entries(env)
    .filter(([name, value]) =>
      value !== undefined && (allowed.includes(name) || isNeeded(name, value))
    )
    .map(([name]) => name);
}

/** Sends what tools write to the job's own folders, and stops their checks for updates. */
export function toolVariables(
  jobHome: string,
  temporary: string,
  root: string,
): Record<string, string> {
  return {
    XDG_RUNTIME_DIR: temporary,
    // Java takes neither folder from the usual variables.
    JAVA_TOOL_OPTIONS: `-Duser.home="${jobHome}" -Djava.io.tmpdir="${temporary}" -XX:-UsePerfData`,
    MISE_TRUSTED_CONFIG_PATHS: root,
    // Codex ends a command that so much as tries a host which is not allowed.
    npm_config_update_notifier: "false",
    pnpm_config_update_notifier: "false",
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_prefer_offline: "true",
    NO_UPDATE_NOTIFIER: "1",
    PIP_DISABLE_PIP_VERSION_CHECK: "1",
    DENO_NO_UPDATE_CHECK: "1",
    MISE_DISABLE_HINTS: "*",
    DO_NOT_TRACK: "1",
    NEXT_TELEMETRY_DISABLED: "1",
    CHECKPOINT_DISABLE: "1",
  };
}
