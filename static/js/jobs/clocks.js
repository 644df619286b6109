// Keeps run times counting up and countdowns counting down.

const firstSeen = new WeakMap();

function describe(total) {
  const parts = {
    d: Math.floor(total / 86400),
    h: Math.floor(total / 3600) % 24,
    m: Math.floor(total / 60) % 60,
    s: total % 60,
  };
  if (parts.d) return interpolate(gettext("%(d)s d %(h)s h"), parts, true);
  if (parts.h) return interpolate(gettext("%(h)s h %(m)s min"), parts, true);
  return interpolate(parts.m ? gettext("%(m)s min %(s)s s") : gettext("%(s)s s"), parts, true);
}

function tick() {
  for (const clock of document.querySelectorAll("[data-seconds]:not([data-step='0'])")) {
    if (!firstSeen.has(clock)) firstSeen.set(clock, Date.now());
    const passed = Math.round((Date.now() - firstSeen.get(clock)) / 1000);
    clock.textContent = describe(Math.max(0, Number(clock.dataset.seconds) + passed * clock.dataset.step));
  }
}

tick();
document.addEventListener("htmx:afterSwap", tick);
setInterval(tick, 1000);
