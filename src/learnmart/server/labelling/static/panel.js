// Keeps the progress panel, and the question, up to date with what is done here and elsewhere.

import { isTyped } from "./desk.js";

const WATCHING = 5000;

export function attachPanel(desk) {
  // The estimate competes with everybody's next question, so it gets a third of the server's time at most,
  // and a sixth in a team.
  let progress = Promise.resolve();
  let queued = false;
  let refreshed = 0;
  function refresh() {
    if (queued || !desk.find("#progress")) return;
    queued = true;
    progress = progress.then(async () => {
      queued = false;
      refreshed = performance.now();
      const reply = await desk.load("progress").catch(() => null); // the next answer reports a server that has gone
      if (reply?.ok) desk.find("#progress").replaceWith(reply.page.getElementById("progress"));
      else if (reply) desk.tell(reply.notice, false);
      const pause = (desk.find("[data-team]") ? 5 : 2) * Math.min(performance.now() - refreshed, 5000);
      await new Promise((resolve) => setTimeout(resolve, pause));
    });
  }

  // Catches up with another tab, another person or the terminal. Asking also renews the hold on the row.
  async function catchUp() {
    const { part } = desk;
    if (desk.waiting || document.hidden || part.id !== "question") return;
    const next = (await desk.load("").catch(() => null))?.page?.querySelector("[data-part]");
    refresh();
    const untouched = part.isConnected && !desk.waiting && ![...part.querySelectorAll("input")].some(isTyped);
    if (!next || !untouched || next.dataset.state === part.dataset.state) return;
    desk.show(next);
    desk.tell("Caught up with what was done elsewhere.");
  }

  // Whoever waits for a row gets it, and an owner who watches a team sees its progress.
  function poll() {
    if (desk.find("[data-waiting]")) catchUp();
    else if (desk.find("[data-team]") && !document.hidden && performance.now() - refreshed > WATCHING) refresh();
  }

  if (desk.find("#estimating")) refresh();
  return { refresh, catchUp, timer: setInterval(poll, 3000) };
}
