// Words every <time data-style> in the viewer's language and zone.

const language = document.documentElement.lang;
const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
const full = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const clock = new Intl.DateTimeFormat(language, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(language, { dateStyle: "medium" });

function ago(moment) {
  const minutes = Math.trunc((moment - Date.now()) / 60_000);
  if (minutes === 0) return gettext("just now");
  if (Math.abs(minutes) < 60) return relative.format(minutes, "minute");
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.trunc(minutes / 60), "hour");
  return day.format(moment);
}

const styles = { relative: ago, full: full.format, clock: clock.format };

function localise(root) {
  for (const time of root.querySelectorAll("time[data-style]")) {
    const moment = new Date(time.dateTime);
    time.textContent = styles[time.dataset.style](moment);
    time.title = full.format(moment);
  }
}

localise(document);
document.addEventListener("htmx:afterSwap", () => localise(document));
setInterval(() => localise(document), 30_000);
