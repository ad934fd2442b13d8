// A second press within this time is a slip of the finger, and would label a pair that nobody has read.
const DOUBLE_PRESS_MS = 500;
const UNREACHABLE = "That was not saved. Run promptopt review again and open its new link.";

const part = (id) => document.getElementById(id);
const sideButtons = document.querySelectorAll("[data-side]");
let state = { pair: null, last: null };
let waiting = false;
let raw = false;

function showPair() {
  for (const name of ["task", "rubric", "reference", "context_a", "context_b"]) {
    part(name).textContent = state.pair?.[name] ?? "";
  }
  for (const name of ["input", "a", "b"]) {
    // The server makes this markup, and has escaped all of the model's own.
    if (state.pair && !raw) part(name).innerHTML = state.pair.html[name];
    else part(name).textContent = state.pair?.[name] ?? "";
  }
  part("pair").hidden = !state.pair;
  part("pair").classList.toggle("raw", raw);
  part("raw").setAttribute("aria-pressed", raw);
  // In a chat, the turn to be answered is the last.
  const isChat = part("input").querySelector(".label");
  part("input").scrollTop = isChat ? part("input").scrollHeight : 0;
}

function show() {
  for (const name of ["name", "distance", "finding", "decision"]) part(name).textContent = state[name];
  part("count").textContent = state.labels;
  part("progress").value = state.progress;
  part("reveal").hidden = !state.done;
  showPair();
  window.scrollTo(0, 0);
}

function setWaiting(now) {
  waiting = now;
  part("pair").classList.toggle("saving", now);
  part("undo").disabled = now || !state.last;
  for (const button of sideButtons) button.disabled = now || !state.pair;
}

async function send(path, body) {
  if (waiting) return;
  setWaiting(true);
  const pause = body && new Promise((resolve) => setTimeout(resolve, DOUBLE_PRESS_MS));
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, body && post)
    .then((response) => response.json())
    .catch(() => ({ error: UNREACHABLE }));
  await pause;
  part("error").textContent = reply.error ?? reply.notice ?? "";
  if (!reply.error) {
    state = reply;
    show();
  }
  setWaiting(false);
}

function toggleRaw() {
  raw = !raw;
  showPair();
}

const label = (side) => state.pair && send("label", { id: state.pair.id, side });
const undo = () => state.last && send("undo", { id: state.last });
const actions = { a: () => label("a"), b: () => label("b"), t: () => label("tie"), u: undo, r: toggleRaw };

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a layout with no Latin letters, the key's place stands for its letter.
  const letter = /^[ -~]$/.test(event.key) ? event.key : event.code.replace("Key", "");
  actions[letter.toLowerCase()]?.();
});
// A button that kept the focus would be pressed again by the space bar, in place of scrolling.
document.querySelector("footer").addEventListener("mousedown", (event) => event.preventDefault());
for (const button of sideButtons) button.addEventListener("click", () => label(button.dataset.side));
part("undo").addEventListener("click", undo);
part("raw").addEventListener("click", toggleRaw);
send("state");
