import { excerpt } from "../../core/wording.ts";
import type { Ending } from "../../runs/run.ts";
import type { AnnotatedRun, Annotation } from "./annotations.ts";
import { toGithub } from "./github.ts";
import { toGitlab } from "./gitlab.ts";
import { toMarkdown } from "./markdown.ts";
import { toSarif } from "./sarif.ts";

/** A run's ending in a form that another program reads. Others' text in it can start no workflow command. */
export interface Formatted {
  text: string;
  /** Whether the text tells the run's notices. */
  hasNotices: boolean;
  /** Any other line beside it keeps it from parsing. */
  isJson?: boolean;
  /** Markdown for the job's summary page. */
  summary?: string;
}

/** GitHub shows none of a step's summary if it is over 1 MiB, and one step may run both verify and review. */
const MAX_SUMMARY_BYTES = 500_000;

const FORMATS = {
  sarif: (run) => ({ text: toSarif(run), hasNotices: true, isJson: true }),
  github: (run) => ({ text: toGithub(run), hasNotices: false, summary: toMarkdown(run, MAX_SUMMARY_BYTES) }),
  gitlab: (run) => ({ text: toGitlab(run), hasNotices: false, isJson: true }),
  markdown: (run) => ({ text: toMarkdown(run), hasNotices: true }),
} satisfies Record<string, (run: AnnotatedRun) => Formatted>;

/** Writes a task's ending in a format. A run that failed is written too, since an empty report reads as a clean one. */
export function formatter<Result>(
  task: string,
  format: keyof typeof FORMATS,
  annotate: (result: Result) => Pick<AnnotatedRun, "headline" | "annotations">,
): (ending: Ending<Result>) => Formatted {
  return (ending) => {
    const { headline, annotations } = ending.error
      ? failure(task, `${ending.error.code}: ${excerpt(ending.error.message)}`)
      : annotate(ending.result);
    // GitLab shows only what the target branch's report lacks, so what has no fingerprint is new in every run.
    const identified = annotations.map((one, at) => ({ fingerprint: `${ending.run}-${at}`, ...one }));
    return FORMATS[format]({ task, headline, annotations: identified, notices: ending.notices });
  };
}

function failure(task: string, cause: string): { headline: string; annotations: Annotation[] } {
  const headline = `gravlock ${task} FAILED, so the change was not judged.`;
  const message = `${headline}\n${cause}`;
  return {
    headline,
    annotations: [{ rule: "incomplete", severity: "critical", title: "No result", message }],
  };
}
