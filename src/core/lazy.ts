export interface Lazy<T> {
  /** Makes the value on first use. A failure is not remembered, so the next call tries again. */
  (): Promise<T>;
  /** The value, if anything has asked for it and it could be made. */
  ifMade(): Promise<T | undefined>;
}

export function lazy<T>(make: () => Promise<T>): Lazy<T> {
  let making: Promise<T> | undefined;
  const get = () => {
    making ??= make().catch((error: unknown) => {
      making = undefined;
      throw error;
    });
    return making;
  };
  return Object.assign(get, { ifMade: async () => making?.catch(() => undefined) });
}
