// The page around the desk: its requests, the progress panel, Save, and catching up with other tabs.

import { Desk, isTyped } from "./desk.js";
import { onKey } from "./keys.js";
import { attachSearch } from "./search.js";

const byId = (id) => document.getElementById(id);

async function load(address, body) {
  const response = await fetch(address || location.href, { method: body ? "POST" : "GET", body });
  const text = await response.text();
  if (response.headers.get("Content-Type")?.startsWith("text/html") !== true) return { ok: false, notice: text };
  const page = new DOMParser().parseFromString(text, "text/html");
  // A proxy's page for a server that is down holds no notice.
  if (!response.ok && !page.getElementById("notice")) throw new Error(response.statusText);
  return { ok: response.ok, page, notice: page.getElementById("notice")?.textContent };
}

// The estimate competes with everybody's next question, so it gets a third of the server's time at most.
let progress = Promise.resolve();
let queued = false;
function refreshProgress() {
  if (queued || !byId("progress")) return;
  queued = true;
  progress = progress.then(async () => {
    queued = false;
    const started = performance.now();
    const reply = await load("progress").catch(() => null); // the next answer reports a server that has gone
    if (reply?.ok) byId("progress").replaceWith(reply.page.getElementById("progress"));
    else if (reply) desk.tell(reply.notice, false);
    await new Promise((resolve) => setTimeout(resolve, Math.min(2 * (performance.now() - started), 10000)));
  });
}

const desk = new Desk(document.body, load, (form, ok, notice) => {
  if (desk.part.dataset.address) history.replaceState(null, "", desk.part.dataset.address);
  if (!ok || !form.dataset.onward) return refreshProgress();
  sessionStorage.setItem("notice", notice);
  location.assign(form.dataset.onward);
});
attachSearch(desk);
document.addEventListener("keydown", (event) => onKey(desk, event));
// The second half of a double click is for a row that has gone.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("main button")) event.preventDefault();
});

// Saving leaves the question alone, and has a notice of its own, which the next answer does not replace.
byId("save")?.addEventListener("click", async () => {
  const say = (textContent, className) => Object.assign(byId("saving"), { textContent, className });
  (isTyped(desk.field) ? desk.field : desk.part).focus({ preventScroll: true });
  say("Saving…", "small");
  const reply = await load("", new URLSearchParams({ action: "save" })).catch(() => null);
  say(reply?.notice ?? "learnmart is not answering, so nothing was saved.", reply?.ok ? "small" : "notice bad small");
  if (!reply?.ok) byId("saving").scrollIntoView({ block: "nearest" });
  refreshProgress();
});

// Catches up with another tab, another person or the terminal. Asking also renews the hold on the row.
async function catchUp() {
  const { part } = desk;
  if (desk.waiting || document.hidden || part.id !== "question") return;
  const next = (await load("").catch(() => null))?.page?.querySelector("[data-part]");
  refreshProgress();
  const untouched = part.isConnected && !desk.waiting && ![...part.querySelectorAll("input")].some(isTyped);
  if (!next || !untouched || next.dataset.state === part.dataset.state) return;
  desk.show(next);
  desk.tell("Caught up with what was done elsewhere.");
}

desk.tell(sessionStorage.getItem("notice") ?? "");
sessionStorage.removeItem("notice");
if (byId("estimating")) refreshProgress();
addEventListener("focus", catchUp);
document.addEventListener("visibilitychange", catchUp);
setInterval(() => desk.find("[data-waiting]") && catchUp(), 3000);
