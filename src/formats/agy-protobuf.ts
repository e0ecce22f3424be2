const VARINT = 0;
const LENGTH_DELIMITED = 2;
/** The size of each fixed-width wire type. */
const WIDTHS: Readonly<Record<number, number>> = { 1: 8, 5: 4 };
const MAX_VARINT_BYTES = 10;

/**
 * The text at a path of field numbers in a protobuf message, or `undefined` if it is absent or the message is
 * damaged. agy publishes no schema, so there is nothing to give a protobuf library.
 */
export function protobufText(message: Uint8Array, path: readonly number[]): string | undefined {
  const bytes = path.reduce<Uint8Array | undefined>(
    (outer, number) => outer && fieldOf(outer, number),
    message,
  );
  return bytes && new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

function fieldOf(message: Uint8Array, number: number): Uint8Array | undefined {
  let at = 0;
  const varint = () => {
    for (let value = 0, place = 0; place < MAX_VARINT_BYTES && at < message.length; place++) {
      const byte = message[at++] ?? 0;
      value += (byte & 0x7f) * 128 ** place;
      if (byte < 0x80) return value;
    }
    return Number.NaN;
  };
  const sizeOf = (wireType: number) => {
    if (wireType === VARINT) return Number.isNaN(varint()) ? Number.NaN : 0;
    return wireType === LENGTH_DELIMITED ? varint() : (WIDTHS[wireType] ?? Number.NaN);
  };
  let found: Uint8Array | undefined;
  while (at < message.length) {
    const tag = varint();
    const size = sizeOf(tag % 8);
    if (Number.isNaN(size) || at + size > message.length) return undefined;
    if (tag === number * 8 + LENGTH_DELIMITED) found = message.subarray(at, at + size);
    at += size;
  }
  return found;
}
