import { createServer } from "node:http";
import { connect } from "node:net";

/** Tunnels every CONNECT to one loopback port, whatever it names, and refuses plain requests. */
export async function proxyTo(port: number) {
  const seen: string[] = [];
  const server = createServer((request, response) => {
    seen.push(request.url);
    response.writeHead(502).end();
  }).on("connect", (request, client) => {
    seen.push(request.url);
    const upstream = connect(port, "127.0.0.1", () => {
      client.write("HTTP/1.1 200 Connected\r\n\r\n");
      client.pipe(upstream).pipe(client);
    });
    for (const [one, other] of [[client, upstream], [upstream, client]]) {
      one.on("error", () => {}).on("close", () => other.destroy());
    }
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, seen, [Symbol.dispose]: () => void server.close() };
}
