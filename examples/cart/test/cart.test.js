import assert from "node:assert/strict";
import { test } from "node:test";
import { total } from "../src/cart.js";

const items = [{ name: "tea", cents: 500, quantity: 4 }];

test("adds up the lines", () => {
  assert.equal(total(items), 2000);
});

// This one fails until the discount is fixed.
test("takes a discount in percent", () => {
  assert.equal(total(items, 10), 1800);
});
