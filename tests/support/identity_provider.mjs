// npm's oidc-provider on loopback. Arguments: the folder of npm's packages, and a JSON file that the test may rewrite.
import { createSign, generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const [modules, file] = process.argv.slice(2);
const { default: Provider } = await import(`${modules}/oidc-provider/lib/index.js`);
const config = () => JSON.parse(readFileSync(file));
const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const key = newKey();

// Changes an ID token as a faulty provider would.
function altered(token, { claims, header, otherKey }) {
  const parts = token.split(".").slice(0, 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  const signed = [{ ...parts[0], ...header }, { ...parts[1], ...claims }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${header?.alg ? "" : createSign("sha256").update(signed).sign(otherKey ? newKey() : key, "base64url")}`;
}

function build() {
  const { client, options } = config();
  const provider = new Provider(issuer(), {
    clients: [client],
    jwks: { keys: [key.export({ format: "jwk" })] },
    cookies: { keys: ["a made-up key"] },
    claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
    pkce: { required: () => true },
    // The built-in pages load a font from the internet.
    features: { devInteractions: { enabled: false } },
    renderError: (context, error) => { context.body = error; },
    findAccount: (_, id) => ({ accountId: id, claims: () => ({ ...config().accounts[id], sub: id }) }),
    ...options,
  });
  provider.use(async (context, next) => {
    await next();
    if (context.body?.id_token && config().fault) context.body.id_token = altered(context.body.id_token, config().fault);
  });
  return provider;
}

async function signInPage(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form method="post"><label>Account <input name="account"></label><button>Log in</button></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("account");
  if (!config().accounts[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

// It is built at the first request, by when the test knows Wakeline's address.
let provider;
const server = createServer((request, response) => {
  provider ??= build();
  (request.url.startsWith("/interaction/") ? signInPage : provider.callback())(request, response);
});
// To a browser, `localhost` is another site than Wakeline's 127.0.0.1, so cookies behave as they do in production.
const issuer = () => `http://localhost:${server.address().port}`;
server.listen(0, "127.0.0.1", () => console.log(`listening on ${issuer()}`));
