import { match, strictEqual } from "node:assert";
import { PACERELLE_MCP } from "../../tools/local-pacerelle/assistant.ts";
import { utf8 } from "../../tools/local-pacerelle/cipher.ts";
import { until } from "../../tools/machine.ts";
import { pacerelle } from "../support/pacerelle.ts";
import { scriptedHosts } from "../support/scripted_hosts.ts";

const HOSTS = {
  claude: {
    session: ["-p", "Go", "--allowedTools", "mcp__pacerelle"],
    call: (name, input) => ({ tool: `mcp__pacerelle__${name}`, input }),
  },
  codex: {
    session: [
      ...["exec", "--skip-git-repo-check"],
      ...["-c", 'mcp_servers.pacerelle.default_tools_approval_mode="approve"'],
      ...["-c", "mcp_servers.pacerelle.required=true", "Go"],
    ],
    call: (tool, input) => ({ namespace: "mcp__pacerelle", tool, input }),
  },
};

for (const [host, { session, call }] of Object.entries(HOSTS)) {
  Deno.test(`${host} reads a request and its attachment through pacerelle-mcp, and replies`, async () => {
    await using world = pacerelle();
    const { machine, gateway } = world;
    await using model = await scriptedHosts(machine, host, { trusted: true });
    const variables = Object.entries(gateway.env).flatMap((pair) => ["--env", pair.join("=")]);
    const add = ["mcp", "add", "pacerelle", ...variables, "--", PACERELLE_MCP];
    strictEqual((await machine.run(add, { program: host })).code, 0);

    const person = world.person();
    let id;
    model.script(
      async () => {
        await until(() => gateway.sockets.size);
        const file = { name: "a.txt", mime: "text/plain", bytes: utf8("medlar") };
        ({ id } = await person.share("quince", file));
        return call("wait_for_messages", { conversationId: null });
      },
      () => call("get_attachment", { messageId: id }),
      () => call("send_message", { sourceMessageId: id, text: "seen" }),
    );
    const { code, stderr } = await machine.run(session, { program: host });
    strictEqual(code, 0, stderr);
    match(model.last.results.join("\n"), /quince[^]*medlar[^]*submitted/);
    strictEqual((await person.hear()).text, "seen");
  });
}
