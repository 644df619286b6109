// A grid of curves that keeps itself up to date.

import { Chart, format } from "./chart.js";
import { element } from "./dom.js";
import { axisNote, setUpLargeChart } from "./large-chart.js";

/** Returns the function that refreshes it. `lines` is a Chart's source less its colour, with keyOf(curve). */
export function setUpCurves(root, parts, lines, { height, onReply }) {
  const source = {
    ...lines,
    // A canvas cannot use CSS variables, so an element resolves them.
    colour(value) {
      parts.swatch.style.color = value;
      return getComputedStyle(parts.swatch).color;
    },
  };
  const large = setUpLargeChart(parts, source, lines.keyOf);
  const cards = new Map();
  let latest = new Map();

  function makeCard(key, { name }) {
    const [value, holder, note] = [element("strong", ""), element("div", ""), element("p", "curve-note")];
    const button = parts.enlarge.content.firstElementChild.cloneNode(true);
    button.title = button.ariaLabel = interpolate(gettext("Enlarge %s"), [name]);
    button.addEventListener("click", () => large.open(latest.get(key)));
    const figure = element("figure", "curve", element("figcaption", "", name, value, button), holder, note);
    const onDraw = ({ shown }) => {
      const origin = shown.source === "events" ? interpolate(gettext("From the event files: %s"), [shown.tag]) : "";
      [value.textContent, note.textContent] = [format(shown.last), axisNote(shown) || origin];
    };
    return { figure, chart: new Chart(holder, source, { height: () => height, onDraw }) };
  }

  function draw() {
    for (const [key, { figure, chart }] of cards) {
      if (latest.has(key)) continue;
      chart.destroy();
      figure.remove();
      cards.delete(key);
    }
    for (const [key, curve] of latest) if (!cards.has(key)) cards.set(key, makeCard(key, curve));
    const figures = [...latest.keys()].map((key) => cards.get(key).figure);
    if (figures.some((figure, index) => parts.grid.children[index] !== figure)) parts.grid.replaceChildren(...figures);
    for (const [key, curve] of latest) cards.get(key).chart.show(curve);
    large.update(latest);
    parts.hint.hidden = latest.size > 0;
  }

  let loading = false;
  let stale = false;

  async function refresh() {
    stale = true;
    if (loading) return;
    loading = true;
    while (stale && !document.hidden) {
      stale = false;
      const reply = await source.fetch();
      Object.assign(parts.problem, { textContent: reply.message, hidden: !reply.refused });
      stale ||= reply.behind;
      if (reply.curves) {
        latest = new Map(reply.curves.map((curve) => [lines.keyOf(curve), curve]));
        onReply(reply);
      }
      draw();
    }
    loading = false;
  }

  document.addEventListener("themechange", draw);
  document.addEventListener("visibilitychange", () => stale && refresh());
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(root);
  return refresh;
}
