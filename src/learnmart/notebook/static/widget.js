// The desk in a notebook's cell. A shadow root keeps its ids and styles apart from the notebook's.

import { Desk } from "./desk.js";
import { onKey } from "./keys.js";
import { attachPanel } from "./panel.js";
import { attachSearch } from "./search.js";

const BUSY = "Waiting for the kernel, which may be running another cell. If it was restarted, run this cell again.";

function render({ model, el }) {
  const host = el.appendChild(document.createElement("div"));
  const shadow = host.attachShadow({ mode: "open" });
  shadow.textContent = BUSY;
  // Jupyter's own keys would turn the cell into a heading, or delete it.
  host.dataset.lmSuppressShortcuts = "true";
  host.addEventListener("keydown", (event) => event.stopPropagation());

  const waiting = new Map();
  const receive = ({ id, ...reply }) => waiting.get(id)?.(reply);
  model.on("msg:custom", receive);
  let desk, timer;

  async function load(address, body) {
    const id = `${Math.random()}`; // every view of the widget hears every reply
    const slow = body && setTimeout(() => desk.tell(BUSY, false), 3000);
    const { ok, html, notice } = await new Promise((resolve) => {
      waiting.set(id, resolve);
      model.send({ id, address, body: body?.toString() ?? null });
    });
    waiting.delete(id);
    clearTimeout(slow);
    return { ok, notice, page: html && new DOMParser().parseFromString(html, "text/html") };
  }

  // Not awaited, since the notebook would show nothing until the kernel is free.
  load("").then(({ page, notice }) => {
    const root = page?.querySelector(".learnmart");
    shadow.replaceChildren(root ?? notice);
    if (!root) return;
    desk = new Desk(root, load, () => panel.refresh());
    const panel = attachPanel(desk);
    timer = panel.timer;
    attachSearch(desk);
    root.addEventListener("keydown", (event) => onKey(desk, event));
    root.addEventListener("focusin", ({ relatedTarget }) => desk.waiting || root.contains(relatedTarget) || panel.catchUp());
  });
  return () => {
    model.off("msg:custom", receive);
    clearInterval(timer);
  };
}

export default { render };
