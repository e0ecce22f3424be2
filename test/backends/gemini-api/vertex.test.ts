import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Vertex } from "../../../src/backends/gemini-api/vertex.ts";
import { loadSettings } from "../../../src/core/settings.ts";
import { startGeminiApi } from "../../stand-ins/gemini-api/index.ts";
import { startProxy } from "../../stand-ins/proxy.ts";
import { connect, gravlock } from "../../support/in-process.ts";
import { testHost, writeFiles } from "../../support/machine.ts";
import { startGravlock } from "../../support/product.ts";

const vertex = { project: "shop-1", location: "eu", token: "a-constructed-token" };
const FILE = "application_default_credentials.json";
const ON = { GOOGLE_GENAI_USE_VERTEXAI: "true", GOOGLE_CLOUD_PROJECT: vertex.project };

/** A machine with constructed credentials, of a kind whose file names the token endpoint. All is on loopback. */
async function onVertex({ env = {}, grant = { access_token: vertex.token, expires_in: 3600 } } = {}) {
  // Google's library reads these from the process.
  vi.stubEnv("METADATA_SERVER_DETECTION", "none");
  vi.stubEnv("NO_PROXY", "127.0.0.1");
  onTestFinished(() => void vi.unstubAllEnvs());
  const intercept = ({ path }, response) =>
    path === "/token" &&
    response
      .writeHead("error" in grant ? 400 : 200, { "content-type": "application/json" })
      .end(JSON.stringify(grant));
  const google = await startGeminiApi(({ history }) => `Turn ${history.length + 1}.`, { vertex, intercept });
  onTestFinished(() => google.close());
  const host = testHost({ files: { "clip.mp4": "\0frames" } });
  const credentials = {
    type: "external_account_authorized_user",
    client_id: "id",
    client_secret: "constructed",
    refresh_token: "constructed",
    token_url: `${google.url}/token`,
    quota_project_id: "payer-1",
  };
  writeFiles(host.home, { [FILE]: JSON.stringify(credentials) });
  Object.assign(host.env, ON, {
    GOOGLE_CLOUD_LOCATION: vertex.location,
    GOOGLE_VERTEX_BASE_URL: google.url,
    GOOGLE_APPLICATION_CREDENTIALS: join(host.home, FILE),
    ...env,
  });
  return { host, google };
}

test("api is chosen, signs in once, and sends the token and never a key", async () => {
  const { host, google } = await onVertex({ env: { GEMINI_API_KEY: "not-for-vertex" } });
  const { call } = await connect(host);
  const ask = async (args) => (await call("ask-gemini", args)).text;
  const [, session] = /session: (\w+)/.exec(await ask({ prompt: "Why?" }));
  expect(await ask({ prompt: "And?", session })).toContain("Turn 2.");
  const path = "/v1beta1/projects/shop-1/locations/eu/interactions";
  expect(google.received.map((request) => request.path)).toEqual(["/token", path, path]);
  expect(google.received[1].headers["x-goog-user-project"]).toBe("payer-1");
  expect(JSON.stringify(google.received)).not.toContain("not-for-vertex");
});

test("the bundle finds gcloud's own file, and signs in through a proxy", async () => {
  const { host, google } = await onVertex({ env: { GOOGLE_APPLICATION_CREDENTIALS: "" } });
  const proxy = await startProxy();
  const env = { CLOUDSDK_CONFIG: host.home, HTTP_PROXY: `http://${proxy.address}` };
  expect(await startGravlock(host, ["ask", "Why?"], { env }).done).toMatchObject({ stdout: "Turn 1.\n" });
  expect(proxy.tunnels[0]).toMatchObject({
    target: new URL(google.url).host,
    sent: expect.stringMatching(/^POST .token/),
  });
});

test("doctor knows it, and that it has no Files API", async () => {
  const { host, google } = await onVertex();
  const { stdout } = await gravlock(host, ["doctor"]);
  expect(stdout).toMatch(/ok +api +http:\/\/127.*Cloud credentials[\s\S]*no Files API[\s\S]*active +api,/);
  expect((await gravlock(host, ["ask", "@clip.mp4 what is this?"])).stderr).toMatch(
    /unsupported: .*no Files API/,
  );
  expect(google.received).toEqual([]);
});

test.each([
  [
    { grant: { error: "invalid_grant" } },
    /signed_out: Signing in to Vertex AI failed.*invalid_grant.*gcloud auth/,
  ],
  [{ grant: { access_token: "a-revoked-token", expires_in: 3600 } }, /signed_out: .*401.*gcloud auth/],
  [{ env: { GOOGLE_CLOUD_PROJECT: "" } }, /GOOGLE_CLOUD_PROJECT is not/],
  [{ env: { GOOGLE_CLOUD_LOCATION: "us central/1" } }, /GOOGLE_CLOUD_LOCATION is "us central/],
  [{ env: { GOOGLE_APPLICATION_CREDENTIALS: "no-such.json" } }, /no-such\.json, which does not exist/],
])("%j is explained", async (options, words) => {
  const { host, google } = await onVertex(options);
  const { stderr } = await gravlock(host, ["ask", "--backend", "api", "Why?"]);
  expect(stderr).toMatch(words);
  expect(google.requests).toEqual([]);
});

test.each([
  ["", "https://aiplatform.googleapis.com"],
  ["us", "https://aiplatform.us.rep.googleapis.com"],
  ["europe-west4", "https://europe-west4-aiplatform.googleapis.com"],
])("the location %j is served at %s", (location, url) => {
  const host = testHost({ env: { ...ON, GOOGLE_CLOUD_LOCATION: location } });
  expect(new Vertex(loadSettings(host).api.vertex, host).baseUrl).toBe(url);
});
