import type { AuthClient } from "google-auth-library";
import { z } from "zod";
import { unlessAborted } from "../../core/abort.ts";
import { type ErrorCode, GravlockError, messageOf, toGravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { readJsonFile } from "../../core/json-file.ts";
import { type Lazy, lazy } from "../../core/lazy.ts";
import type { VertexSettings } from "../../core/settings.ts";
import { excerpt } from "../../core/wording.ts";
import { ApiClient, type ApiCredential } from "./client.ts";
import type { ApiWaits } from "./retry.ts";

const SCOPE = "https://www.googleapis.com/auth/cloud-platform";
const USE_KEY = "To use a key instead, unset GOOGLE_GENAI_USE_VERTEXAI and GOOGLE_GENAI_USE_ENTERPRISE.";
const SIGN_IN = `Run \`gcloud auth application-default login\`, or set GOOGLE_APPLICATION_CREDENTIALS to a credentials file. ${USE_KEY}`;

/** The usual next steps speak of a key and of AI Studio. */
const REMEDIES: Partial<Record<ErrorCode, string>> = {
  signed_out: SIGN_IN,
  permission_denied:
    "Check that GOOGLE_CLOUD_PROJECT has the Vertex AI API enabled, and that these credentials may use it.",
  not_eligible: "Check the billing of GOOGLE_CLOUD_PROJECT in the Cloud console.",
  quota_exhausted: "Try again later, use another model, or raise the project's quota in the Cloud console.",
  unknown_model: "Check the name, and that GOOGLE_CLOUD_LOCATION has the model; global has the most.",
  unknown_session: "Start a new session. Vertex AI keeps a conversation for 7 days, in one location.",
};

/** The Interactions API on Vertex AI, with Application Default Credentials. */
export class Vertex {
  readonly notice =
    "Vertex AI has no Files API, so it takes no video, audio or Office files. `gravlock doctor --live` tries the credentials.";
  readonly baseUrl: string;
  /** Why it cannot be used, as far as the variables and the credentials file tell. */
  readonly problem: GravlockError | undefined;
  readonly #settings: VertexSettings;
  readonly #host: Host;
  /** Kept, since it holds the token and renews it. */
  readonly #auth: Lazy<AuthClient>;

  constructor(settings: VertexSettings, host: Host) {
    this.#settings = settings;
    this.#host = host;
    this.problem = problemOf(settings);
    this.baseUrl = settings.baseUrl ?? `https://${hostOf(this.problem ? "global" : settings.location)}`;
    this.#auth = lazy(async () => {
      const { GoogleAuth } = await import("google-auth-library");
      // Without the project, the library would run gcloud and ask the metadata server for one.
      const options = { scopes: SCOPE, projectId: settings.project, credentials: credentialsOf(settings) };
      return new GoogleAuth(options).getClient();
    });
  }

  client(waits: ApiWaits): ApiClient {
    const { project, location } = this.#settings;
    return new ApiClient({
      baseUrl: this.baseUrl,
      root: `/v1beta1/projects/${project}/locations/${location}`,
      credential: (signal) => unlessAborted(this.#credential(), signal),
      host: this.#host,
      waits,
    });
  }

  /** The same failure, with the next step for someone on Vertex AI. */
  explain(error: GravlockError): GravlockError {
    const { code, reason, cause, partialText, resetsAt } = error;
    const remedy = REMEDIES[code] ?? error.remedy.replace("GOOGLE_GEMINI_", "GOOGLE_VERTEX_");
    return new GravlockError(code, reason, remedy, { cause, partialText, resetsAt });
  }

  async #credential(): Promise<ApiCredential> {
    try {
      const auth = await this.#auth();
      const secret = (await auth.getAccessToken()).token ?? "";
      const payer = this.#settings.quotaProject ?? auth.quotaProjectId;
      const headers = { authorization: `Bearer ${secret}`, ...(payer && { "x-goog-user-project": payer }) };
      return { secret, headers };
    } catch (error) {
      // The library's error holds the request, secrets and all, so only its words are kept.
      const reason = `Signing in to Vertex AI failed: ${excerpt(messageOf(error)).replace(/\.?$/, ".")}`;
      throw new GravlockError("signed_out", reason, SIGN_IN);
    }
  }
}

function hostOf(location: string): string {
  if (location === "global") return "aiplatform.googleapis.com";
  const isMultiRegion = location === "us" || location === "eu";
  return isMultiRegion
    ? `aiplatform.${location}.rep.googleapis.com`
    : `${location}-aiplatform.googleapis.com`;
}

function problemOf(settings: VertexSettings): GravlockError | undefined {
  const { project = "", location } = settings;
  if (!/^\w[\w.:-]*$/.test(project)) {
    const reason = "Vertex AI is switched on, but GOOGLE_CLOUD_PROJECT is not a project's id.";
    return new GravlockError("signed_out", reason, `Set it. ${USE_KEY}`);
  }
  // It becomes part of the name of the host that gets the token.
  if (!/^[a-z][a-z\d-]*$/.test(location)) {
    const remedy = "Give a location such as global, eu or us-central1.";
    return new GravlockError("invalid_settings", `GOOGLE_CLOUD_LOCATION is "${location}".`, remedy);
  }
  try {
    credentialsOf(settings);
    return undefined;
  } catch (error) {
    return toGravlockError(error);
  }
}

/** Unset when the library is to look in the usual places. */
function credentialsOf({ credentialsFile: file }: VertexSettings): { type: string } | undefined {
  if (!file) return undefined;
  const credentials = readJsonFile(file, z.looseObject({ type: z.string() }), "signed_out");
  if (credentials) return credentials;
  const reason = `GOOGLE_APPLICATION_CREDENTIALS names ${file}, which does not exist.`;
  throw new GravlockError("signed_out", reason, SIGN_IN);
}
