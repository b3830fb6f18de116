/**
 * The ways of signing in, and the order in which one gives way to the next.
 *
 * @module
 */

import { isUserError, UserError } from "../lib/errors.ts";
import { oneLine } from "../lib/text.ts";
import { isApiError } from "../papaya/api_error.ts";
import type { DeviceGrant, SessionGrant } from "../papaya/auth_api.ts";
import type { UserApi, Workspace } from "../papaya/user_api.ts";
import { type ApprovalOptions, signInWithBrowser } from "./browser.ts";
import { signInWithDevice } from "./device.ts";
import type { SignInContext } from "./sign_in_context.ts";
import { saveSession, userApi } from "./user_session.ts";

export interface Person {
  readonly api: UserApi;
  readonly workspaces: Workspace[];
}

export type Way = "browser" | "device" | "password";

/** Tries the ways in order. Only one that is not on offer falls through: any other failure stops. */
export async function signIn(
  context: SignInContext,
  [way, ...others]: readonly Way[],
  options: ApprovalOptions,
): Promise<Person | DeviceGrant> {
  if (way === "password") return await savedSessionOrPassword(context);
  try {
    if (way === "device") return await signInWithDevice(context, options);
    return await finishSignIn(context, await signInWithBrowser(context, options));
  } catch (error) {
    if (!isUserError(error, "unsupported") || !others[0]) throw error;
    const next = others[0] === "device" ? "a device code" : "a password";
    context.say(`${error.message} Trying ${next}.`);
    return await signIn(context, others, options);
  }
}

export async function savedSessionOrPassword(context: SignInContext): Promise<Person> {
  try {
    return await signedInPerson(context);
  } catch (error) {
    // A session from another server is of no more use here than none.
    if (!isUserError(error, "not_signed_in") && !isUserError(error, "invalid_endpoint")) {
      throw error;
    }
    return await signInWithPassword(context);
  }
}

export async function signInWithPassword(context: SignInContext, given?: string): Promise<Person> {
  const { prompter, auth } = context;
  const email = given ?? await prompter.ask({ label: "Email", parse: required("email") });
  const password = required("password")(await prompter.secret("Password"));
  const grant = await auth.login(email, password).catch((cause) => {
    if (!isApiError(cause, 400, 401, 403)) throw cause;
    throw new UserError(cause.message, { hint: "Check the email and password.", cause });
  });
  return await finishSignIn(context, grant, email);
}

function required(what: string): (answer: string) => string {
  return (answer) => {
    if (answer) return answer;
    const hint = "Type it when asked, or send it as a line on standard input.";
    throw new UserError(`No ${what} was given.`, { hint });
  };
}

async function finishSignIn(
  context: SignInContext,
  grant: SessionGrant,
  typedEmail?: string,
): Promise<Person> {
  await saveSession(context.home, context.apiUrl, grant, typedEmail);
  const { user } = grant;
  const email = user?.email || typedEmail;
  const name = [user?.full_name, user?.name, user?.display_name, user?.first_name]
    .find((each) => each?.trim());
  const who = name && email ? `${name} (${email})` : name ?? email;
  context.say(who ? `Signed in as ${oneLine(who)}` : "Signed in");
  return await signedInPerson(context);
}

async function signedInPerson({ world, apiUrl }: SignInContext): Promise<Person> {
  const api = userApi(world, apiUrl);
  return { api, workspaces: await api.workspaces() };
}
