// A real OpenID issuer, `oidc-provider`, for those who sign in to the inbox: `team_issuer.mjs ACCOUNTS`,
// where ACCOUNTS is the JSON of each login's claims.
//
// Each line on stdin is JSON that changes its settings, and is answered with `ready` and its number:
//   client   the one registered client
//   key      "RS256" or "ES256": a new signing key of that kind takes the place of the old
//   forged   claims to write over those of each ID token, which is then signed again
//   unsigned with `forged`, sign with a key that is not published

import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const ACCOUNTS = JSON.parse(process.argv[2]);
const LOGIN_FORM =
  '<form method="post"><label>Login <input name="login"></label><button>Continue</button></form>';

const server = createServer();
await new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(null)));
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
const origin = `http://127.0.0.1:${port}`;

/** @param {"RS256" | "ES256"} alg */
function newKey(alg) {
  const { privateKey } =
    alg === "RS256"
      ? generateKeyPairSync("rsa", { modulusLength: 2048 })
      : generateKeyPairSync("ec", { namedCurve: "P-256" });
  return { alg, kid: randomUUID(), privateKey };
}

let key = newKey("RS256");
/** @type {{ client?: any, forged?: object, unsigned?: boolean }} */
const settings = {};

/** @param {string} token */
function forge(token) {
  const [header, payload] = token.split(".");
  const claims = {
    ...JSON.parse(Buffer.from(payload, "base64url").toString()),
    ...settings.forged,
  };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  const { privateKey } = settings.unsigned ? newKey(key.alg) : key;
  const signature = sign("sha256", Buffer.from(signed), {
    key: privateKey,
    dsaEncoding: "ieee-p1363",
  });
  return `${signed}.${signature.toString("base64url")}`;
}

function build() {
  const { alg, kid, privateKey } = key;
  const provider = new Provider(origin, {
    claims: {
      email: ["email", "email_verified"],
      groups: ["groups"],
      profile: ["preferred_username"],
    },
    clients: [{ ...settings.client, id_token_signed_response_alg: alg }],
    features: { devInteractions: { enabled: false } },
    findAccount: (_, accountId) => ({
      accountId,
      claims: () => ({ sub: accountId, ...ACCOUNTS[accountId] }),
    }),
    jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), alg, kid }] },
    pkce: { required: () => true },
  });
  provider.use(async (context, next) => {
    await next();
    const body = /** @type {{ id_token?: string } | undefined} */ (context.body);
    if (settings.forged && body?.id_token) body.id_token = forge(body.id_token);
  });
  const answer = provider.callback();

  /** @type {import("node:http").RequestListener} */
  const listener = async (request, response) => {
    if (!request.url?.startsWith("/interaction/")) return answer(request, response);
    if (request.method === "GET")
      return response.setHeader("content-type", "text/html").end(LOGIN_FORM);
    const { params } = await provider.interactionDetails(request, response);
    const accountId = new URLSearchParams(await text(request)).get("login");
    if (!accountId)
      return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
    grant.addOIDCScope(String(params.scope));
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  };
  return listener;
}

console.log(`issuer at ${origin}`);
let changes = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const { key: alg, ...changed } = JSON.parse(line);
  if (alg) key = newKey(alg);
  Object.assign(settings, changed);
  server.removeAllListeners("request").on("request", build());
  changes += 1;
  console.log(`ready ${changes}.`);
}
