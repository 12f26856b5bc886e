// Verifies a statement with the `jose` library, which shares no code with Linkstone, and prints its claims.
// Arguments: the statement, and the JWK set.

import { calculateJwkThumbprint, createLocalJWKSet, jwtVerify } from "jose";

const [statement, keySet] = process.argv.slice(2);
const keys = JSON.parse(keySet);
for (const key of keys.keys) {
  if (key.kid !== (await calculateJwkThumbprint(key))) throw new Error("a key's id is not its thumbprint");
}
const { payload } = await jwtVerify(statement, createLocalJWKSet(keys), { algorithms: ["EdDSA"] });
console.log(JSON.stringify(payload));
