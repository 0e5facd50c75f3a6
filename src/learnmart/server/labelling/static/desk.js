// Sends the forms under `root`, and puts the reply's `data-part` in the place of the old one.
//
// One rule keeps answers whole and on their rows: a form is sent only when every row that it names has been on
// screen for a glance. Until then what is typed waits in the answer's field, which no reply clears or selects.

export const isTyped = (field) => field.value !== "" && field.value !== field.defaultValue;

async function decode(picture) {
  await picture.decode().catch(() => {
    picture.alt = "This picture cannot be read any more. Skip it, or restore its file.";
    picture.closest("label")?.querySelector("input").removeAttribute("checked");
  });
}

// The glance starts when half of the row, with its picture, is in a window that is showing.
const watcher = new IntersectionObserver((entries) => entries.forEach(glance), { threshold: 0.5 });
async function glance({ target, intersectionRatio }) {
  if (intersectionRatio < 0.5) return;
  watcher.unobserve(target);
  await Promise.all([...target.querySelectorAll("img")].map(decode));
  setTimeout(() => delete target.dataset.unseen, target.dataset.glance);
}

// `load(address, body)` gives `{ ok, page, notice }`. `done(form, ok, notice)` hears of each reply.
export class Desk {
  waiting = false;
  #tooSoon = "";

  constructor(root, load, done) {
    Object.assign(this, { root, load, done });
    root.addEventListener("submit", (event) => event.target.method === "post" && this.#submit(event));
    // The second half of a double click is for a row that has gone.
    root.addEventListener("click", (event) => {
      if (event.detail > 1 && event.target.closest("button:not(#theme)")) event.preventDefault();
    });
    this.show(this.part);
  }

  find = (selector) => this.root.querySelector(selector);
  control = (key) => this.find(`[aria-keyshortcuts~="${CSS.escape(key)}"]`);

  get part() {
    return this.find("[data-part]");
  }

  // The question's own field, or else the spare one, which takes what is typed ahead of a question.
  get field() {
    return this.find("[data-answer]");
  }

  tell(text, ok = true) {
    const notice = this.find("#notice");
    notice.textContent = `${text} ${this.#tooSoon}`.trim();
    notice.className = ok && !this.#tooSoon ? "" : "notice bad";
    if (!this.waiting) this.#tooSoon = "";
  }

  show(part) {
    const { value, selectionStart, selectionEnd } = this.field;
    const typed = isTyped(this.field) ? value : "";
    const button = this.find("[data-part] button[id]:focus");
    // In a notebook, keys that are meant for another cell must not become answers.
    const hasKeys = this.root.matches("body, :focus-within");
    if (typed) this.type("");
    const isNew = part !== this.part;
    if (isNew) this.#replace(part);
    part.querySelectorAll("[data-unseen]").forEach((row) => watcher.observe(row));
    if (!hasKeys) return;
    if (part.matches("#question, #grid") && part.getBoundingClientRect().top < 0) part.scrollIntoView();
    // No class starts with a shortcut's key, so shortcuts alone are no part of a typed answer.
    if (typed && part.contains(this.field) && ![...typed].every(this.control)) {
      this.type(typed, selectionStart, selectionEnd);
      return;
    }
    if (typed) this.#holdBack(typed);
    if (!isNew && part.id !== "question") return;
    // The search field is left, so that the next key can be a shortcut.
    const sameButton = button && this.find(`#${button.id}:enabled`);
    const next = part.querySelector("[autofocus]:not(#find)") ?? sameButton ?? part;
    next.focus({ preventScroll: next === part });
    next.select?.();
  }

  // Labels that were ticked for a row stay so when it is redrawn, as after adding a label.
  #replace(part) {
    const ticks = (within, wanted) => [...within.querySelectorAll(".ticks input")].filter(wanted);
    const sameRow = part.dataset.row === this.part.dataset.row;
    const changed = ticks(this.part, (box) => sameRow && box.checked !== box.defaultChecked);
    this.part.replaceWith(part);
    for (const old of changed) ticks(part, (box) => box.value === old.value && box.checked !== old.checked)[0]?.click();
  }

  // Puts text in the answer's field, as if it had been typed there.
  type(text, start = 0, end = 0) {
    this.field.value = text;
    this.field.setSelectionRange(start, end);
    this.field.dispatchEvent(new Event("input", { bubbles: true }));
    if (text) this.field.focus();
  }

  #holdBack(what) {
    this.#tooSoon = `“${what}” came too soon, so it was not recorded. Repeat it if it still fits.`;
  }

  async #submit(event) {
    event.preventDefault();
    const form = event.target;
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const rows = [...body.getAll("row"), ...body.getAll("rows")];
    const unseen = rows.map((row) => this.find(`[data-unseen="${row}"]`)).find(Boolean);
    const entered = form.contains(this.field) ? this.field.value : "";
    if (this.waiting || unseen) {
      // Enter has ended this answer, so what is typed next must not be added to it.
      if (entered) this.field.select();
      unseen?.scrollIntoView({ block: "nearest" });
      this.#holdBack(entered || event.submitter?.value || "Enter");
      this.tell("");
      return;
    }
    // What was typed for the row that is being left must not reach the next one.
    const left = form.hasAttribute("data-stays") ? "" : this.field.value;
    if (left) this.type("");
    this.waiting = this.root.ariaBusy = true;
    const { ok, page, notice } = await this.load("", body).catch(() => ({ notice: this.find("#unreachable").textContent, ok: false }));
    const part = page?.querySelector("[data-part]");
    if (part) await Promise.all([...document.adoptNode(part).querySelectorAll("img:not([loading])")].map(decode));
    if (part || this.field.value) this.show(part ?? this.part);
    else if (left) this.type(left, entered ? 0 : left.length, left.length);
    this.waiting = this.root.ariaBusy = false;
    this.tell(notice, ok);
    this.done(form, ok, notice);
  }
}
