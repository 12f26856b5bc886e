// An OpenID Connect provider on loopback, for the tests of single sign-on. It has a new key at each start.
//
// Arguments: its port, the client's redirect URI, and a JSON file that it reads for each request. There `accounts` has
// the claims of each login name, and `forged` has claims that replace those of the ID token, under a valid signature.
// `like` makes it answer as another provider does by default:
//
// - zitadel names the project as a second audience, and the client as `azp`.
// - okta puts the address into the ID token, and `email_verified` and the groups only into the user's info.
// - authentik has no scope `groups`, and gives them for `profile`.
// - keycloak lists a scope `groups` that this client has not been given, and refuses it. A mapper gives the groups for any
//   scope, and leaves the claim out if there are none.

import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { readFileSync } from "node:fs";

import Provider from "oidc-provider";

const [port, redirectUri, file] = process.argv.slice(2);
const state = () => JSON.parse(readFileSync(file, "utf8"));
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "linkstone", client_secret: "the client's secret", redirect_uris: [redirectUri] }],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID() }] },
  pkce: { required: () => true },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...state().accounts[id] }) }),
});

let askedScopes = [""];

provider.use(async (context, next) => {
  const { forged, like, accounts } = state();
  if (context.path === "/auth") {
    askedScopes = String(context.query.scope).split(" ");
    if (like === "keycloak" && askedScopes.includes("groups")) {
      const error = { error: "invalid_scope", error_description: `Invalid scopes: ${context.query.scope}`, state: String(context.query.state) };
      context.redirect(`${redirectUri}?${new URLSearchParams(error)}`);
      return;
    }
  }
  await next();
  if (like === "authentik" && context.body?.scopes_supported) context.body.scopes_supported = ["openid", "email", "profile"];
  if (!context.body?.id_token) return;

  const [header, payload] = context.body.id_token.split(".");
  const claims = JSON.parse(Buffer.from(payload, "base64url"));
  const { email, email_verified, groups } = accounts[claims.sub];
  if (like === "zitadel") Object.assign(claims, { aud: [claims.aud, "252855702316398078"], azp: claims.aud });
  if (like === "okta") Object.assign(claims, { email });
  if (like === "authentik") Object.assign(claims, { email, email_verified }, askedScopes.includes("profile") && { groups });
  if (like === "keycloak") Object.assign(claims, { email, email_verified }, groups?.length && { groups });
  const signed = `${header}.${Buffer.from(JSON.stringify({ ...claims, ...forged })).toString("base64url")}`;
  context.body.id_token = `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
});

provider.listen(Number(port), "127.0.0.1");
