// The page around the desk: its requests, its address and Save.

import { Desk, isTyped } from "./desk.js";
import { onKey } from "./keys.js";
import { attachPanel } from "./panel.js";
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

const desk = new Desk(document.body, load, (form, ok, notice) => {
  if (desk.part.dataset.address) history.replaceState(null, "", desk.part.dataset.address);
  if (!ok || !form.dataset.onward) return panel.refresh();
  sessionStorage.setItem("notice", notice);
  location.assign(form.dataset.onward);
});
const panel = attachPanel(desk);
attachSearch(desk);
document.addEventListener("keydown", (event) => onKey(desk, event));

// Saving leaves the question alone, and has a notice of its own, which the next answer does not replace.
byId("save")?.addEventListener("click", async () => {
  const say = (textContent, className) => Object.assign(byId("saving"), { textContent, className });
  (isTyped(desk.field) ? desk.field : desk.part).focus({ preventScroll: true });
  say("Saving…", "small");
  const reply = await load("", new URLSearchParams({ action: "save" })).catch(() => null);
  say(reply?.notice ?? "learnmart is not answering, so nothing was saved.", reply?.ok ? "small" : "notice bad small");
  if (!reply?.ok) byId("saving").scrollIntoView({ block: "nearest" });
  panel.refresh();
});

desk.tell(sessionStorage.getItem("notice") ?? "");
sessionStorage.removeItem("notice");
addEventListener("focus", panel.catchUp);
document.addEventListener("visibilitychange", panel.catchUp);
