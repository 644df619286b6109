// A shell in an instance. jobs/web/sockets/terminal.py describes the frames.

import { FitAddon } from "../vendor/xterm/addon-fit.mjs";
import { Terminal } from "../vendor/xterm/xterm.mjs";

const FORBIDDEN = 4403;
const FRAME_BYTES = 16 * 1024;
const screen = document.getElementById("terminal-screen");
const state = document.getElementById("terminal-state");
const again = document.getElementById("terminal-again");

const endings = {
  exited: (code) => ["", interpolate(gettext("The shell ended with exit code %s."), [code])],
  gone: () => ["", gettext("The container has ended.")],
  broken: (detail) => ["bad", `${gettext("There is no connection to the container.")} ${detail}`],
  overflow: () => ["bad", gettext("The shell was closed: more than 1 MiB of input was waiting to be read.")],
  forbidden: () => ["bad", gettext("You may no longer enter this job.")],
};

const { color, backgroundColor } = getComputedStyle(screen.parentElement);
const terminal = new Terminal({
  cursorBlink: true,
  fontFamily: getComputedStyle(screen).fontFamily,
  fontSize: 14,
  minimumContrastRatio: 4.5,
  scrollback: 10_000,
  theme: { foreground: color, background: backgroundColor },
});
const fit = new FitAddon();
let socket;

function send(frame) {
  if (socket.readyState === WebSocket.OPEN) socket.send(frame);
}

function type(bytes) {
  for (let start = 0; start < bytes.length; start += FRAME_BYTES) send(bytes.subarray(start, start + FRAME_BYTES));
}

const sendSize = () => send(JSON.stringify({ size: [terminal.cols, terminal.rows] }));

function show(mood, text) {
  state.className = mood ? `lamp lamp-${mood}` : "lamp";
  state.textContent = text;
}

// A broken connection is not taken up again by itself: the next keys would go to another shell.
function connect() {
  const url = new URL(document.getElementById("terminal").dataset.socket, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  let last = { event: "broken", detail: "" };
  show("wait", gettext("Connecting…"));
  again.hidden = true;
  socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  socket.onopen = sendSize;
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") {
      terminal.write(new Uint8Array(data), () => send(JSON.stringify({ shown: data.byteLength })));
    } else if (JSON.parse(data).event === "opened") {
      show("good", gettext("Connected"));
    } else {
      last = JSON.parse(data);
    }
  };
  socket.onclose = ({ code }) => {
    const event = code === FORBIDDEN ? "forbidden" : last.event;
    show(...endings[event](last.detail));
    again.hidden = event === "gone" || event === "forbidden";
  };
  terminal.focus();
}

// Returning false leaves a key to the browser.
terminal.attachCustomKeyEventHandler(({ key, ctrlKey, shiftKey }) => {
  const copies = ctrlKey && key === "c" && terminal.hasSelection();
  return !(copies || (ctrlKey && key === "v") || (shiftKey && key === "Tab"));
});
screen.addEventListener("copy", () => setTimeout(() => terminal.clearSelection()));
terminal.loadAddon(fit);
terminal.open(screen);
fit.fit();
terminal.onData((text) => type(new TextEncoder().encode(text)));
terminal.onBinary((text) => type(Uint8Array.from(text, (letter) => letter.charCodeAt(0))));
terminal.onResize(sendSize);
new ResizeObserver(() => fit.fit()).observe(screen);
again.addEventListener("click", () => {
  terminal.reset();
  connect();
});
connect();
