/** Something that the person can act on. `hint` is the next step. */
exports.Failure = class Failure extends Error {
  constructor(message, hint) {
    super(message);
    this.hint = hint;
  }
};
