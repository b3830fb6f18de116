/** Something that a job was refused. */
export interface Denial {
  /** `tool` is any other request that a host put to us, such as one to leave the sandbox. */
  readonly kind: "host" | "port" | "socket" | "read" | "write" | "tool";
  /** A host name, a port, a full path, or a tool's name. */
  readonly target: string;
}
