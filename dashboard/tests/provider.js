// An OpenID Connect provider on loopback, for the tests of single sign-on. It has a new key at each start.
//
// Arguments: its port, the client's redirect URI, and a JSON file that it reads for each request. There `accounts` has
// the claims of each login name, and `forged` has claims that replace those of the ID token, under a valid signature.

import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { readFileSync } from "node:fs";

import Provider from "oidc-provider";

const [port, redirectUri, file] = process.argv.slice(2);
const state = () => JSON.parse(readFileSync(file, "utf8"));
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "linkstone", client_secret: "the client's secret", redirect_uris: [redirectUri] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID() }] },
  pkce: { required: () => true },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...state().accounts[id] }) }),
});

provider.use(async (context, next) => {
  await next();
  const { forged } = state();
  if (!forged || !context.body?.id_token) return;
  const [header, payload] = context.body.id_token.split(".");
  const claims = { ...JSON.parse(Buffer.from(payload, "base64url")), ...forged };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  context.body.id_token = `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
});

provider.listen(Number(port), "127.0.0.1");
