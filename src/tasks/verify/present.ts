import type { GravlockError } from "../../core/errors.ts";
import { oneLine } from "../../present/columns.ts";
import type { Document } from "../../present/pages.ts";
import { describeCheck, describeFiles } from "../../present/report.ts";
import { emptyReport } from "../../runs/report.ts";
import type { Verification } from "./index.ts";

export function presentVerification({ delivery, reason, verify, files, accepted }: Verification): Document {
  const head = `delivery: ${delivery}. ${oneLine(reason)}`;
  return {
    blocks: [head, describeCheck(verify), describeFiles(files)],
    failed: !accepted,
    exit: !accepted && delivery === "unverified" ? "held" : undefined,
  };
}

export function failedVerification(error: GravlockError): object {
  const { delivery, proof, reason, files, verify } = emptyReport(error);
  return { delivery, proof, reason, files, verify, accepted: false };
}
