import { deepStrictEqual, ok, strictEqual, throws } from "node:assert";
import { DatabaseSync } from "node:sqlite";
import { Sqlite } from "./sqlite.ts";

const FIRST = "CREATE TABLE notes (text TEXT)";

function scratchFile() {
  const folder = Deno.makeTempDirSync();
  const path = `${folder}/test.sqlite`;
  return {
    path,
    open: (...migrations) => new Sqlite(path, { migrations, explain: (fault) => new Error(fault) }),
    size: () => Deno.statSync(path).size,
    [Symbol.dispose]: () => Deno.removeSync(folder, { recursive: true }),
  };
}

Deno.test("Sqlite runs only the steps that a file lacks, and keeps its rows", () => {
  using file = scratchFile();
  {
    using old = file.open(FIRST);
    old.run("INSERT INTO notes VALUES ('a')");
  }
  using database = file.open(
    FIRST,
    "ALTER TABLE notes ADD COLUMN length INTEGER",
    "UPDATE notes SET length = length(text)",
  );
  deepStrictEqual({ ...database.get("SELECT * FROM notes") }, { text: "a", length: 1 });
});

Deno.test("Sqlite leaves a file at its version when a step fails, and refuses a newer one", () => {
  using file = scratchFile();
  file.open(FIRST)[Symbol.dispose]();
  throws(() => file.open(FIRST, "DROP TABLE notes", "nonsense"), /unusable/);
  using database = file.open(FIRST);
  strictEqual(database.number("SELECT count(*) FROM notes"), 0);
  throws(() => file.open(), /too_new/);
});

Deno.test("Sqlite undoes a failed inner transaction alone", () => {
  using file = scratchFile();
  using database = file.open(FIRST);
  database.transaction(() => {
    database.run("INSERT INTO notes VALUES ('kept')");
    throws(() =>
      database.transaction(() => {
        database.run("INSERT INTO notes VALUES ('undone')");
        throw new Error("stop");
      })
    );
  });
  deepStrictEqual(database.all("SELECT text FROM notes").map(({ text }) => text), ["kept"]);
});

for (const origin of ["a new file", "a file from before it could"]) {
  Deno.test(`Sqlite gives space back while it is open, in ${origin}`, () => {
    using file = scratchFile();
    if (origin !== "a new file") {
      using old = new DatabaseSync(file.path);
      old.exec(`PRAGMA journal_mode = WAL; ${FIRST}; PRAGMA user_version = 1`);
    }
    using database = file.open(FIRST);
    for (let i = 0; i < 50; i++) database.run("INSERT INTO notes VALUES (?)", "x".repeat(100_000));
    database.flush();
    ok(file.size() > 5e6);
    database.run("DELETE FROM notes");
    database.flush();
    ok(file.size() < 1e5, `${file.size()} bytes`);
  });
}
