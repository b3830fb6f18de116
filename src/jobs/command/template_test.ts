import { deepStrictEqual, throws } from "node:assert";
import { checkTemplate, fillTemplate } from "./template.ts";

Deno.test("a prompt is never an argument that cmd.exe parses", () => {
  for (const program of ["C:/t/triage.cmd", "C:/Windows/System32/cmd.exe"]) {
    throws(() => checkTemplate([program, "--text={prompt}"], "windows"), /cmd\.exe would run/);
    checkTemplate([program, "{job_id}"], "windows");
  }
  checkTemplate(["C:/t/triage.exe", "{prompt}"], "windows");
  checkTemplate(["/t/triage.cmd", "{prompt}"], "posix");
});

Deno.test("an id reaches cmd.exe only if it is plain", () => {
  const values = { prompt: "a & b", job_id: "event-1", work_item_id: "1&calc" };
  const fill = (...words) => fillTemplate(words, values, "windows");
  deepStrictEqual(fill("C:/t.cmd", "{job_id}"), { argv: ["C:/t.cmd", "event-1"], stdin: "a & b" });
  throws(() => fill("C:/t.cmd", "{work_item_id}"), /\{work_item_id\} has characters/);
  deepStrictEqual(fill("C:/t.exe", "{work_item_id}").argv, ["C:/t.exe", "1&calc"]);
});
