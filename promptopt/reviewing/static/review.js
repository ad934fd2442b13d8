// Text reaches the page only through textContent, so no answer is ever read as HTML.
const part = (id) => document.getElementById(id);
const sideButtons = document.querySelectorAll("[data-side]");
let state = { pair: null, last: null };
let waiting = false;

function show() {
  for (const name of ["name", "distance", "finding", "decision"]) part(name).textContent = state[name];
  for (const name of ["input", "reference", "a", "b", "rubric"]) part(name).textContent = state.pair?.[name] ?? "";
  part("count").textContent = state.labels;
  part("progress").value = state.progress;
  part("reveal").hidden = !state.finding;
  part("saved").hidden = !state.done;
  part("pair").hidden = !state.pair;
  part("with-reference").hidden = !state.pair?.reference;
  part("undo").disabled = !state.last;
  for (const button of sideButtons) button.disabled = !state.pair;
  part("input").scrollTop = 0;
  window.scrollTo(0, 0);
}

async function send(path, body) {
  // A second key press would label a pair that has not been seen yet.
  if (waiting) return;
  waiting = true;
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, body && post)
    .then((response) => response.json())
    .catch(() => ({ error: "That was not saved. Run promptopt review again and open its new link." }));
  part("error").textContent = reply.error ?? "";
  if (!reply.error) {
    state = reply;
    show();
  }
  waiting = false;
}

const label = (side) => state.pair && send("label", { id: state.pair.id, side });
const undo = () => state.last && send("undo", { id: state.last });
const actions = { a: () => label("a"), b: () => label("b"), t: () => label("tie"), u: undo };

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
send("state");
