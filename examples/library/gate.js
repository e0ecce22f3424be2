import { openGate } from "gravlock";

const gate = await openGate({ workspace: "examples/cart", ledger: "memory" });
try {
  const edit = await gate.handle({
    id: "call-1",
    name: "replace_file_content",
    args: {
      TargetFile: "src/cart.js",
      TargetContent: "sum - discountPercent",
      ReplacementContent: "sum * (1 - discountPercent / 100)",
    },
  });
  // Send edit.result and edit.isError back to the model.
  console.log(edit.outcome, edit.result.status); // executed ok

  const report = await gate.finish({ agentStatus: "completed", verify: "node --test" });
  console.log(report.delivery, report.files[0].path); // verified src/cart.js
} finally {
  await gate.close();
}
