// A real OpenID provider on loopback. Arguments: the package's entry file, and a JSON file of accounts by subject.
// It prints its port, then waits for the brain's redirect address on standard input.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const [entry, accounts] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(entry));
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
console.log(server.address().port);
const [redirect] = await once(process.stdin, "data");

const provider = new Provider(`http://localhost:${server.address().port}`, {
  clients: [{ client_id: "brain", client_secret: "made-up+secret", redirect_uris: [String(redirect).trim()] }],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(accounts))[sub] }) }),
});
server.on("request", provider.callback());
console.log("ready");
