export const sessionFlag = {
  session: {
    value: "ID",
    help: "The session (default: the one this runs in, or the only one here)",
  },
} as const;
