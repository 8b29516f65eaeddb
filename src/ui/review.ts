import type { KeybindingsManager } from "@earendil-works/pi-coding-agent";
import {
  type Component,
  matchesKey,
  type TuiMouseEvent,
  type TuiMouseEventResult,
  visibleWidth,
  wrapTextWithAnsi,
} from "@earendil-works/pi-tui";
import { firstSentenceOf } from "../services/rules/delivery/first-line.ts";
import { findTask, type Task, tasksOf, workNeedOf } from "../services/rules/delivery/inbox.ts";
import { versionOf } from "../services/rules/delivery/sharing.ts";
import { lineCounts } from "../services/rules/delivery/units.ts";
import { plural } from "../services/rules/text.ts";
import { isFinished, questionOf, type Subagent, textOf } from "../services/schemas/record.ts";
import type { FileChange } from "../services/schemas/work.ts";
import { remarkSentences } from "../services/wording/work.ts";
import { Controls, type ControlsHost, WRITING_HINTS } from "./controls.ts";
import { diffBlocks } from "./diff.ts";
import { hasChange } from "./facts.ts";
import { type Hint, hintLines, linesOf, type Paint } from "./format.ts";
import { WRITE, workKeys } from "./panel-keys.ts";
import { safeLine, visibleControls } from "./safe-text.ts";
import type { Block } from "./scroller.ts";
import { Viewer } from "./viewer.ts";

const FILES_PER_BLOCK = 100;
/** No change has this version. */
const UNSETTLED = "unsettled";
/** After a change has come up by itself, the keys that act on it need a pause of this length. That stops a held key. */
const PAUSE_MS = 300;

interface ReviewHost extends ControlsHost {
  records(): ReadonlyArray<Subagent>;
  height(): number;
  /** The diff, or why there is none. */
  load(id: string): Promise<string>;
  /** Hears which task is on the screen. */
  onShow(id: string): void;
  requestRender(): void;
  close(): void;
}

/** What the child said, what stands in the way, and each file with its counts. */
function summaryBlocks(task: Task, current: () => Task, paint: Paint): Block[] {
  const changes = task.changes ?? [];
  const counts = Math.max(0, ...changes.slice(0, 10_000).map((change) => lineCounts([change]).length));
  const conflictsOf = ({ work }: Task): ReadonlyArray<string> => (work?.state === "saved" ? work.conflicts : []);
  const fileLine = ({ path, added, removed }: FileChange): string => {
    const shown = `${paint.fg("toolDiffAdded", `+${added}`)} ${paint.fg("toolDiffRemoved", `-${removed}`)}`;
    const mark = conflictsOf(current()).includes(path) ? `  ${paint.fg("error", "conflicts with your file")}` : "";
    return ` ${shown}${" ".repeat(Math.max(0, counts - visibleWidth(shown)))}  ${visibleControls(path).replaceAll("\n", "␊")}${mark}`;
  };
  const said = isFinished(task) ? (questionOf(task) ?? firstSentenceOf(textOf(task.outcome))) : "";
  const remarks = task.work && "remarks" in task.work ? remarkSentences(task.work.remarks) : [];
  const heading = (width: number): string[] => [
    ...[said, ...remarks]
      .filter(Boolean)
      .flatMap((text) => wrapTextWithAnsi(safeLine(text), width - 2).map((line) => ` ${line}`)),
    ` ${paint.bold(`${plural(changes.length, "file")}, ${lineCounts(changes)}`)}`,
  ];
  const lists = Array.from(
    { length: Math.ceil(changes.length / FILES_PER_BLOCK) },
    (_, at): Block =>
      () =>
        linesOf(() => changes.slice(at * FILES_PER_BLOCK, (at + 1) * FILES_PER_BLOCK).map(fileLine)),
  );
  return [() => linesOf(heading), ...lists, () => linesOf(() => [""])];
}

/** One worktree change after another, each with the keys to apply it, discard it or send it back. */
export class Review implements Component {
  private task: Task;
  private viewer: Viewer;
  /** The version of the change that the viewer has. */
  private shown = "";
  /** Until then a key is not taken to be about that change. */
  private unseenUntil = 0;
  /** The block at which each file's diff begins. */
  private fileStarts: number[] = [];
  private readonly controls: Controls;
  private readonly host: ReviewHost;
  private readonly paint: Paint;
  private readonly keys: Pick<KeybindingsManager, "matches">;

  constructor(host: ReviewHost, task: Task, paint: Paint, keys: Pick<KeybindingsManager, "matches">) {
    this.host = host;
    this.task = task;
    this.paint = paint;
    this.keys = keys;
    this.controls = new Controls(host, (id) => this.goOnFrom(id));
    this.viewer = this.show(task);
  }

  render(width: number): string[] {
    this.followChange();
    return this.viewer.render(width);
  }

  handleInput(data: string): void {
    this.followChange();
    if (this.controls.takes(data, this.keys.matches(data, "tui.select.cancel"))) return;
    const pressed = workKeys(this.task).find(({ key }) => matchesKey(data, key));
    const { scroller } = this.viewer;
    if (pressed && Date.now() < this.unseenUntil) {
      this.unseenUntil = Math.max(this.unseenUntil, Date.now() + PAUSE_MS);
      this.controls.say("This change has only just come up. Press again if you mean it.");
    } else if (pressed) this.controls.press(pressed, this.task, this.shown);
    else if (matchesKey(data, WRITE.key)) this.controls.press(WRITE, this.task);
    else if (matchesKey(data, "tab")) this.toFile(this.fileStarts.find((start) => start > scroller.topBlock));
    else if (matchesKey(data, "shift+tab"))
      this.toFile(this.fileStarts.findLast((start) => start < scroller.topBlock) ?? 0);
    else if (matchesKey(data, "right")) this.step(1);
    else if (matchesKey(data, "left")) this.step(-1);
    else this.viewer.handleInput(data);
  }

  handleMouse(event: TuiMouseEvent): TuiMouseEventResult | undefined {
    return this.viewer.handleMouse(event);
  }

  invalidate(): void {
    this.viewer.invalidate();
  }

  /** A task that is cleared while it is on the screen stays as it last was. */
  private current(): Task {
    this.task = findTask(tasksOf(this.host.records()), this.task.id) ?? this.task;
    return this.task;
  }

  /** The worker's next run, a fixer or the user may alter the change. It is read again when they have finished. */
  private followChange(): void {
    const task = this.current();
    const isSettled = isFinished(task) && task.work?.state !== "open";
    if (!isSettled) this.shown = UNSETTLED;
    else if (versionOf(task.work) !== this.shown) this.viewer = this.show(task, PAUSE_MS);
  }

  /** The tasks that have a change, and the place of the current one among them. */
  private queue(): { readonly tasks: Task[]; readonly at: number } {
    const { id } = this.current();
    const tasks = tasksOf(this.host.records()).filter((task) => hasChange(task) || task.id === id);
    return { tasks, at: tasks.findIndex((task) => task.id === id) };
  }

  private toFile(start: number | undefined): void {
    if (start !== undefined) this.viewer.scroller.toBlock(start);
  }

  private step(by: number): void {
    const { tasks, at } = this.queue();
    const next = tasks.at((at + by) % tasks.length);
    if (next && next.id !== this.task.id) this.viewer = this.show(next);
  }

  /** Once a change has been dealt with, the next that is waiting comes up by itself. */
  private goOnFrom(id: string): void {
    if (!findTask([this.current()], id)) return;
    const { tasks, at } = this.queue();
    const next = [...tasks.slice(at + 1), ...tasks.slice(0, at)].find(workNeedOf);
    if (next) this.viewer = this.show(next, PAUSE_MS);
    this.host.requestRender();
  }

  private show(task: Task, pauseMs = 0): Viewer {
    const { host, paint } = this;
    this.task = task;
    this.fileStarts = [];
    this.shown = versionOf(task.work);
    this.unseenUntil = Infinity;
    this.controls.disarm();
    host.onShow(task.id);
    const blocks: Block[] = [() => linesOf(() => [paint.fg("muted", " Reading the change…")])];
    const viewing = {
      document: blocks,
      from: 0,
      record: () => this.current(),
      height: host.height,
      close: host.close,
      footer: (width: number) => this.footer(width),
    };
    const viewer = new Viewer(viewing, paint, this.keys);
    void host.load(task.id).then((diff) => {
      if (this.viewer !== viewer) return;
      this.unseenUntil = Date.now() + pauseMs;
      blocks.length = 0;
      for (const block of summaryBlocks(this.current(), () => this.current(), paint)) blocks.push(block);
      for (const file of diff.split(/^(?=diff --git )/m)) {
        this.fileStarts.push(blocks.length);
        for (const block of diffBlocks(file, paint)) blocks.push(block);
      }
      viewer.scroller.toStart();
      viewer.scroller.following = false;
      host.requestRender();
    });
    return viewer;
  }

  private footer(width: number): string[] {
    const { tasks, at } = this.queue();
    const own: Hint[] = [
      ...[...workKeys(this.task), WRITE].map(({ key, word }): Hint => [key, word]),
      ...(tasks.length > 1 ? [["←→", `child ${at + 1}/${tasks.length}`] as const] : []),
      ...(this.fileStarts.length > 1 ? [["tab", "next file"] as const] : []),
      ["↑↓", "scroll"],
      ["esc", "back"],
    ];
    const keys = hintLines(this.controls.isWriting ? WRITING_HINTS : own, width - 2, this.paint);
    return [...this.controls.render(width, this.paint), ...keys.map((line) => ` ${line}`)];
  }
}
