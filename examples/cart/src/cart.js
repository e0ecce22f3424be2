import { CartError } from "./errors.js";

/** The price of a cart in cents, after a discount given in percent. */
export function total(items, discountPercent = 0) {
  if (discountPercent < 0 || discountPercent > 100) {
    throw new CartError("bad_discount", `A discount of ${discountPercent}% is not possible.`);
  }
  const sum = items.reduce((cents, item) => cents + lineTotal(item), 0);
  return Math.round(sum - discountPercent);
}

function lineTotal({ name, cents, quantity }) {
  if (!Number.isInteger(quantity) || quantity < 1) {
    throw new CartError("bad_quantity", `${name} has a quantity of ${quantity}.`);
  }
  return cents * quantity;
}
