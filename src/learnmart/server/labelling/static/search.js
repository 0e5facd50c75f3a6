// Type-ahead for classes. The server does the matching, and its matches take the place of the choices.

export function attachSearch(desk) {
  async function refresh(all) {
    const { field } = desk;
    const typed = field.value;
    const wanted = all || typed.trim();
    // What is listed now is not about this text, so it cannot be chosen.
    (desk.find("#matches") ?? desk.find("#choices")).inert = true;
    const reply = wanted && (await desk.load(`matches?${new URLSearchParams({ typed })}`).catch(() => null));
    if (!field.isConnected || field.value !== typed) return;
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

// Where a row has several labels, all are on the page. Typing narrows them, and Enter ticks the first.
function attachTicking(desk) {
  const words = (text) => ` ${text.toLowerCase().replace(/[\s_-]+/g, " ").trim()}`;
  const boxes = () => [...desk.root.querySelectorAll(".ticks input")];
  desk.root.addEventListener("input", ({ target }) => {
    if (target.id !== "narrow") return;
    const typed = words(target.value);
    for (const box of boxes()) box.parentNode.hidden = !words(box.value).includes(typed);
  });
  desk.root.addEventListener("keydown", (event) => {
    // One Delete too many in the field must not answer that no label applies.
    if (event.target.id === "narrow" && event.key === "Delete") event.stopImmediatePropagation();
    if (event.target.id !== "narrow" || event.key !== "Enter" || event.isComposing || !event.target.value) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    const shown = boxes().filter((box) => !box.parentNode.hidden);
    const best = shown.find((box) => words(box.value) === words(event.target.value)) ?? shown[0];
    if (!best || desk.waiting) return;
    best.click();
    desk.type("");
    desk.part.focus({ preventScroll: true });
  }, { capture: true });
}

// The arrows walk from the field through the classes below it.
export function walk(desk, from, step) {
  const stops = [desk.field, ...(desk.find("#matches") ?? desk.find("#choices")).querySelectorAll("button")];
  stops[Math.max(stops.indexOf(from), 0) + step]?.focus();
}
