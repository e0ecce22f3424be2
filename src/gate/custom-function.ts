/** A function of the host program's that an agent may call, behind the same policy and ledger as the built-ins. */
export interface CustomFunction<Args = unknown> {
  name: string;
  /** A Standard Schema, as zod, Valibot and ArkType make, or a plain JSON Schema. */
  schema: StandardSchema<Args> | Record<string, unknown>;
  /** `folder` is where the run's files are: in `stage` mode, the stage. What it returns goes to the model. */
  handler(args: Args, context: { folder: string; signal: AbortSignal }): unknown;
}

/** The part of https://standardschema.dev that gravlock calls. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    validate(value: unknown): Checked<Output> | Promise<Checked<Output>>;
  };
}

type Checked<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[];
    };
