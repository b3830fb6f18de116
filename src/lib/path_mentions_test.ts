import { strictEqual } from "node:assert";
import { replaceFolder } from "./path_mentions.ts";

Deno.test("a folder is replaced in each spelling that its system has", () => {
  strictEqual(
    replaceFolder(
      String.raw`c:\Work\a 'C:\\work' C:/work C:\works`,
      "C:/work",
      "D:/w/1",
      "windows",
    ),
    String.raw`D:\w\1\a 'D:\\w\\1' D:/w/1 C:\works`,
  );
  strictEqual(
    replaceFolder("/work/a /Work /work2 /a/work", "/work", "/$&", "posix"),
    "/$&/a /Work /work2 /a/work",
  );
});
