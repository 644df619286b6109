// Moves a Screen through the log: live at its end, and by pages elsewhere.

import { connect } from "../live.js";
import { getJson, toQuery } from "./dom.js";

const PAGE_LINES = 400;
const MAX_PAGE_LINES = 2000;
const NEAR_EDGE_PX = 800;
const AT_EDGE_PX = 30;
const RETRY_MS = 3000;

export class Feed {
  end = 0; // The log's length, when last heard.
  loaded = false;
  #view = 0; // Counts jumps, so that the late answer to an earlier one is dropped.
  #paging = false;
  #socket;

  constructor(screen, { api, socket }, { onChange, onProblem }) {
    Object.assign(this, { screen, api, socketPath: socket, onChange, onProblem });
    screen.onDraw = onChange;
    let [top, height] = [0, 0];
    screen.scroller.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight } = screen.scroller;
      const [up, down] = [scrollTop < top, scrollTop > top && scrollHeight === height];
      [top, height] = [scrollTop, scrollHeight];
      if (up && screen.toBottom > AT_EDGE_PX) this.pause();
      else if (down && screen.toBottom < 2 && screen.stop >= this.end && this.loaded) this.#listen();
      this.#fill();
    });
    new ResizeObserver(() => {
      screen.draw();
      this.#fill();
    }).observe(screen.scroller);
  }

  /** Shows the end and follows it, or the line with the given number. */
  async show(filter = this.filter, number = null) {
    const view = ++this.#view;
    this.filter = filter;
    this.loaded = false;
    this.pause();
    try {
      const [before, after] = await Promise.all([
        this.#page({ before: number, limit: PAGE_LINES }),
        number !== null && this.#page({ after: number, limit: PAGE_LINES }),
      ]);
      if (view !== this.#view) return;
      this.loaded = true;
      this.screen.target = null;
      this.screen.replace(before);
      if (after && before.stop === number) this.screen.append(after);
      if (after) this.screen.pointOut(after.lines[0]?.number ?? before.lines.at(-1)?.number);
      else this.#listen();
      this.onProblem("");
      this.#fill();
    } catch (error) {
      if (view !== this.#view) return;
      this.onProblem(error.message);
      if (error.refused) this.screen.replace({ lines: [], start: 0, stop: 0 });
      else setTimeout(() => view === this.#view && this.show(filter, number), RETRY_MS);
    }
  }

  pause() {
    if (!this.screen.following) return;
    this.screen.following = false;
    this.#socket.close();
    this.end = Math.max(this.end, this.screen.stop);
    this.onChange();
  }

  async turnPage(earlier) {
    if (this.#paging || !this.loaded) return;
    const { screen } = this;
    const [view, start, stop] = [this.#view, screen.start, screen.stop];
    // Where many lines make few rows, a page needs more of them.
    const limit = Math.min(Math.ceil((PAGE_LINES * (screen.lines.length + 1)) / (screen.rows.length + 1)), MAX_PAGE_LINES);
    this.#paging = true;
    try {
      const page = await this.#page(earlier ? { before: start, limit } : { after: stop, limit });
      if (view === this.#view && earlier && screen.start === start) this.#prepend(page);
      if (view === this.#view && !earlier && screen.stop === stop) screen.append(page);
      this.onProblem("");
    } catch (error) {
      return this.onProblem(error.message);
    } finally {
      this.#paging = false;
    }
    this.#fill();
  }

  #prepend(page) {
    const { stop } = this.screen;
    this.screen.prepend(page);
    if (this.screen.stop < stop) this.pause();
  }

  async #page(range) {
    const page = await getJson(`${this.api}lines/`, { ...this.filter, ...range });
    this.end = page.end;
    return page;
  }

  /** Loads what is about to be scrolled into view. */
  #fill() {
    const { screen } = this;
    const [nearTop, nearBottom] = [screen.toTop < NEAR_EDGE_PX, screen.toBottom < NEAR_EDGE_PX];
    // With both edges near, a page at one would push out the other, for ever.
    if (!screen.scroller.clientHeight || (nearTop && nearBottom && screen.isFull)) return;
    if (nearTop && screen.start > 0) this.turnPage(true);
    else if (nearBottom && screen.stop < this.end && !screen.following) this.turnPage(false);
  }

  #listen() {
    const { screen } = this;
    if (screen.following) return;
    const ask = () => socket === this.#socket && socket.send(String(screen.stop));
    const socket = connect(`${this.socketPath}?${toQuery(this.filter)}`, {
      onOpen: ask,
      onMessage: (data) => {
        const began = performance.now();
        const page = JSON.parse(data);
        this.end = page.end;
        // A page that starts further on is the log's end: the output is faster than anyone could read.
        if (page.start > screen.stop) screen.replace(page);
        else if (page.start === screen.stop) screen.append(page);
        // Drawing takes a third of the time at most, and none while the tab is hidden.
        setTimeout(() => requestAnimationFrame(ask), 2 * (performance.now() - began));
      },
    });
    this.#socket = socket;
    screen.following = true;
    screen.draw();
  }
}
