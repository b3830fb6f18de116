/** Masks what looks like a credential: connection tokens, JWTs, bearer values, `?token=`. */
export function redact(text: string): string {
  return text
    .replace(/pagc_[\w-]+/g, "pagc_***")
    .replace(/(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*/g, "***")
    .replace(/\b(bearer )(?!pagc_\*)[\w.~+/=-]{8,}/gi, "$1***")
    .replace(/([?&]token=)(?!pagc_\*)[^&\s"')]+/g, "$1***");
}
