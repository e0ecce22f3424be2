export class CartError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}
