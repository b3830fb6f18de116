import type { Command } from "../../command.ts";
import { agentsAdd } from "./agents_add.ts";
import { agentsEdit } from "./agents_edit.ts";
import { agentsRemove } from "./agents_remove.ts";
import { connect } from "./connect.ts";
import { login } from "./login.ts";
import { logout } from "./logout.ts";
import { workspaces } from "./workspaces.ts";

export const accountCommands: readonly Command[] = [
  connect,
  login,
  agentsAdd,
  agentsEdit,
  agentsRemove,
  workspaces,
  logout,
];
