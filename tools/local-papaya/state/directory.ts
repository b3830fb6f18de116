/** Who exists: the person, their workspaces, the agents in them, and each agent's connections. @module */

import { type Json, secret } from "../http.ts";

export interface Person {
  id: string;
  name: string;
}

export interface Workspace {
  id: string;
  slug: string;
  name: string;
}

/** What the agent is told. Edit it in place; the next request sees the change. */
export interface AgentContext {
  rendered: string;
  rules: { id: string; text: string; enforce?: Json }[];
  playbook: Record<string, { action: string; guidance?: string }>;
}

export interface Agent {
  id: string;
  name: string;
  handle: string;
  role: string;
  active: boolean;
  /** For an engineering agent: the harness that it was created for, or "" for none. */
  engineerFor?: string;
  /** The id of the connection that answers its mentions. */
  answerer?: string;
  workspace: Workspace;
  context: AgentContext;
  memories: string[];
}

export interface Connection {
  id: string;
  token: string;
  name: string;
  agent: Agent;
  /** Who connected the machine. */
  owner: Person;
  machineId?: string;
  revoked: boolean;
  /** When a listener last pulled events through it. */
  pulledAt?: number;
  /** The latest status snapshot. */
  snapshot?: Json;
  /** The last cursor acknowledged. */
  acked: number;
  /** Every runtime declaration received, oldest first. */
  declarations: Json[];
  declaredProcesses: Set<string>;
  deliverySecret?: string;
}

export interface ConnectOptions {
  /** @default the first agent */
  agent?: Agent;
  name?: string;
  /** @default the seeded person */
  owner?: Person;
  machineId?: string;
  /** Given together, to serve a home that was stored earlier. */
  id?: string;
  token?: string;
}

export const OWNER = {
  email: "owner@example.com",
  password: "local-password",
  name: "Workspace Owner",
};

export class Directory {
  readonly user = { id: crypto.randomUUID(), ...OWNER };
  readonly workspaces: Workspace[] = [];
  readonly agents: Agent[] = [];
  readonly connections: Connection[] = [];
  readonly #byToken = new Map<string, Connection>();

  constructor(private readonly onTokenDeath: (connection: Connection) => void) {}

  addPerson(name: string): Person {
    return { id: crypto.randomUUID(), name };
  }

  addWorkspace(name: string): Workspace {
    const workspace = { id: crypto.randomUUID(), slug: slug(name), name };
    this.workspaces.push(workspace);
    return workspace;
  }

  /** Adds an agent, by default to the first workspace. */
  addAgent(name: string, overrides: Partial<Agent> = {}): Agent {
    const agent: Agent = {
      id: crypto.randomUUID(),
      name,
      handle: slug(name),
      role: "engineer",
      active: true,
      workspace: this.workspaces[0]!,
      context: {
        rendered: `## Persona\nYou are ${name}, and you keep your answers short.`,
        rules: [],
        playbook: {},
      },
      memories: [],
      ...overrides,
    };
    this.agents.push(agent);
    return agent;
  }

  connect(options: ConnectOptions = {}): Connection {
    const { agent, name = "Claude Code on test", machineId } = options;
    const connection: Connection = {
      id: options.id ?? crypto.randomUUID(),
      token: options.token ?? secret("pagc_"),
      name,
      agent: agent ?? this.agents[0]!,
      owner: options.owner ?? this.user,
      machineId,
      revoked: false,
      acked: 0,
      declarations: [],
      declaredProcesses: new Set(),
    };
    this.connections.push(connection);
    this.#byToken.set(connection.token, connection);
    return connection;
  }

  /** Gives the connection a new token. The old one stops working at once. */
  rotate(connection: Connection): void {
    this.#killToken(connection);
    connection.token = secret("pagc_");
    this.#byToken.set(connection.token, connection);
  }

  revoke(connection: Connection): void {
    connection.revoked = true;
    this.#killToken(connection);
  }

  connectionFor(token: string): Connection | undefined {
    return this.#byToken.get(token);
  }

  #killToken(connection: Connection): void {
    this.#byToken.delete(connection.token);
    this.onTokenDeath(connection);
  }
}

function slug(name: string): string {
  return name.toLowerCase().replaceAll(/[^a-z0-9]+/g, "-");
}
