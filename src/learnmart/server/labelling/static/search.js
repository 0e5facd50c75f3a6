// Type-ahead for classes. The server does the matching, and its matches take the place of the choices.

export function attachSearch(desk) {
  let latest = 0;
  async function refresh(all) {
    const { field } = desk;
    const request = ++latest;
    const typed = field.value;
    const wanted = all || typed.trim();
    // What is listed now is not about this text, so it cannot be chosen.
    (desk.find("#matches") ?? desk.find("#choices")).inert = true;
    const reply = wanted && (await desk.load(`matches?${new URLSearchParams({ typed })}`).catch(() => null));
    if (!field.isConnected || request !== latest) return;
    const matches = reply?.page?.getElementById("matches");
    desk.find("#matches")?.remove();
    Object.assign(desk.find("#choices"), { hidden: Boolean(matches), inert: false });
    if (matches) desk.find("#choices").after(matches);
    desk.find("#found").textContent = matches?.dataset.found ?? "";
    if (all) matches?.querySelector("button").focus();
  }

  desk.root.addEventListener("input", ({ target }) => target.id === "find" && refresh(false));
  desk.root.addEventListener("click", ({ target }) => target.id === "all-classes" && refresh(true));
  attachTicking(desk);
}

// Where a row has several labels, all are on the page. Typing narrows them, and Enter ticks the marked one.
function attachTicking(desk) {
  const words = (text) => ` ${text.toLowerCase().replace(/[\s_-]+/g, " ").trim()}`;
  const unaccented = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  const boxes = () => [...desk.root.querySelectorAll(".ticks input")];

  function narrow(typed) {
    const found = boxes().filter((box) => unaccented(words(box.value)).includes(unaccented(typed)));
    const ranks = [(name) => name === typed, (name) => name.startsWith(typed), () => true];
    const best = ranks.flatMap((fits) => found.filter((box) => fits(words(box.value))))[0];
    for (const box of boxes()) {
      box.parentNode.hidden = !found.includes(box);
      box.parentNode.toggleAttribute("data-best", box === best && typed !== " ");
    }
  }

  desk.root.addEventListener("input", ({ target }) => {
    if (target.id === "narrow") narrow(words(target.value));
    if (!target.matches(".ticks input")) return;
    // A ticked label may be scrolled out of sight.
    desk.find("#chosen").textContent = boxes().filter((box) => box.checked).map((box) => box.value).join("; ");
    if (desk.field.value) desk.type("");
    target.parentNode.scrollIntoView({ block: "nearest" });
  });
  // Answer, pressed with a label typed and marked, must not send the ticks without it.
  desk.root.addEventListener("click", (event) => {
    if (!event.target.closest("#ticked") || !desk.field.value.trim()) return;
    const best = desk.find(".ticks [data-best] input");
    if (best && !best.checked) best.click();
  });
  desk.root.addEventListener("keydown", (event) => {
    if (event.target.id !== "narrow") return;
    // One Delete too many in the field must not answer that no label applies.
    if (event.key === "Delete") event.stopImmediatePropagation();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!(step || event.key === "Enter") || event.isComposing || !event.target.value) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    const best = desk.find(".ticks [data-best] input");
    if (step) {
      const shown = boxes().filter((box) => !box.parentNode.hidden);
      const next = shown.at((shown.indexOf(best) + step) % shown.length);
      for (const box of shown) box.parentNode.toggleAttribute("data-best", box === next);
      return next?.parentNode.scrollIntoView({ block: "nearest" });
    }
    if (desk.waiting) return;
    if (!best) return desk.tell(`No label starts with “${event.target.value}”. Esc clears it.`, false);
    best.click();
    if (desk.find("#notice.bad")) desk.tell("");
    desk.part.focus({ preventScroll: true });
  }, { capture: true });
}

// The arrows walk from the field through the classes below it.
export function walk(desk, from, step) {
  const stops = [desk.field, ...(desk.find("#matches") ?? desk.find("#choices")).querySelectorAll("button")];
  stops[Math.max(stops.indexOf(from), 0) + step]?.focus();
}
