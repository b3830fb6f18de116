import { deepStrictEqual } from "node:assert";
import { isSystemFolder } from "./working_directory.ts";

const env = { SystemRoot: "C:\\WINDOWS", ProgramFiles: "C:\\Program Files", TEMP: "E:\\a\\tmp" };

const FOLDERS = {
  windows: {
    refused: ["C:/Windows", "c:/windows/System32", "C:/Windows/Temp", "C:/Program Files", "D:/"]
      .concat("\\\\?\\D:\\", "//server/c$/", "E:/a/tmp", "E:/a"),
    allowed: ["D:/work", "//server/share/", "C:/WindowsApp", "C:/Windows/Temp/a", "E:/a/tmp/b"],
  },
  posix: { refused: ["/", "/usr", "/private/tmp"], allowed: ["/tmp/a", "/srv", "/Usr"] },
};

for (const [system, { refused, allowed }] of Object.entries(FOLDERS)) {
  Deno.test(`whole disks and the system's folders are known on ${system}`, () => {
    const found = [...refused, ...allowed].filter((path) => isSystemFolder(path, env, system));
    deepStrictEqual(found, refused);
  });
}
