// What only a browser can do: copy, know its time zone, keep its history clean, rearrange rules, ask about a
// destination while it is typed, and keep a long job going. Every page works without it.

const COPIED_FOR_MS = 1600;
const DOUBLE_CLICK_MS = 1000;
const TYPING_PAUSE_MS = 400;
const ZONE_KEPT_SECONDS = 365 * 24 * 60 * 60;

reportTimeZone();
forgetSubmission();
focusDialog();
keepTicks();
putCaretAtTheEnd();
tellOfExistingLinks();
document.querySelectorAll("button").forEach(offerCopy);
// Not before the other scripts have run.
addEventListener("load", () => document.querySelectorAll("form").forEach(goOn));
document.querySelectorAll("[data-rules]").forEach(offerRuleButtons);
document.querySelectorAll("form").forEach(sendOnChange);
document.querySelectorAll("form").forEach(sendOnce);
// The browser can point at a field that is not valid only if it is in view.
addEventListener("invalid", ({ target }) => target instanceof Element && unfold(target), true);
// A page that the browser has kept in memory would show old news, or a secret, once more.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

/** Tells the server the time zone, and asks for the page again if it was drawn in another. */
function reportTimeZone() {
  const { zone: drawnIn, root, reloadable, hasNews } = document.documentElement.dataset;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `linkstone_zone=${zone}`;
  const isStored = () => document.cookie.split("; ").includes(cookie);
  if (reloadable === undefined || isStored()) return;
  document.cookie = `${cookie}; Path=${root}; Max-Age=${ZONE_KEPT_SECONDS}; SameSite=Lax`;
  // With cookies blocked this would never end. News would not be told again.
  const showsTimes = document.querySelector("[data-shows-times]");
  if (isStored() && zone !== drawnIn && showsTimes && hasNews === undefined) location.reload();
}

/** Makes the answer to a form stand in the history as the page that sent it, so that Back and Reload send nothing. */
function forgetSubmission() {
  if (document.documentElement.dataset.reloadable !== undefined) return;
  history.replaceState(null, "", document.referrer.startsWith(`${location.origin}/`) ? document.referrer : location.href);
}

/** A question starts at its first field, or else at its harmless answer. */
function focusDialog() {
  const first = document.querySelector(".dialog :is(input:not([type=hidden], [readonly]), .button)");
  if (first instanceof HTMLElement && !document.querySelector("[autofocus]")) first.focus();
}

/** @param {HTMLFormElement} form A double click on its button sends it once. */
function sendOnce(form) {
  let sentAt = -Infinity;
  form.addEventListener("submit", (event) => {
    if (event.timeStamp - sentAt < DOUBLE_CLICK_MS) event.preventDefault();
    else sentAt = event.timeStamp;
  });
}

/** @param {HTMLFormElement} form If it is the next step of a long job, it is sent without waiting for a click. */
function goOn(form) {
  // Coming back to a step through the history must not resume a job that was stopped.
  const [entry] = performance.getEntriesByType("navigation");
  const isNew = entry instanceof PerformanceNavigationTiming && entry.type === "navigate";
  if (isNew && form.dataset.goOn !== undefined) form.submit();
}

/** Keeps the ticks with this entry of the history, by link. A browser would put them back by their places in the list. */
function keepTicks() {
  const boxes = [...document.querySelectorAll("input")].filter((box) => box.getAttribute("form") === "bulk");
  /** @type {string[] | undefined} */
  const ticked = history.state?.ticked;
  const save = () => history.replaceState({ ticked: boxes.filter((box) => box.checked).map((box) => box.value) }, "");
  for (const box of boxes) {
    if (ticked) box.checked = ticked.includes(box.value);
    box.addEventListener("change", save);
  }
}

/** So that typing goes on after the words that were searched for. */
function putCaretAtTheEnd() {
  const search = document.querySelector("[type=search][autofocus]");
  if (search instanceof HTMLInputElement) search.setSelectionRange(search.value.length, search.value.length);
}

/** Keeps the notice of links to the same destination in step with the form. The server adds the UTM parameters. */
function tellOfExistingLinks() {
  const place = document.querySelector("#existing");
  const form = place?.closest("form");
  if (!(place instanceof HTMLElement) || !form) return;
  const fields = [...form.querySelectorAll("input")].filter(({ name }) => name === "destination" || name.startsWith("utm_"));
  let latest = new AbortController();
  const ask = async (/** @type {AbortSignal} */ signal) => {
    const query = new URLSearchParams(fields.map(({ name, value }) => [name, value]));
    try {
      // A sign-in that has ended leads to another page, which is no notice.
      const answer = await fetch(`${place.dataset.url}?${query}`, { signal, redirect: "manual" });
      place.innerHTML = answer.ok ? (await answer.text()).trim() : "";
      place.querySelectorAll("button").forEach(offerCopy);
    } catch {
      if (!signal.aborted) place.replaceChildren();
    }
  };
  for (const field of fields) {
    field.addEventListener("input", () => {
      latest.abort();
      const { signal } = (latest = new AbortController());
      setTimeout(() => signal.aborted || ask(signal), TYPING_PAUSE_MS);
    });
  }
  form.addEventListener("submit", () => latest.abort());
}

/** @param {Element} control */
function unfold(control) {
  const folded = control.parentElement?.closest("details");
  if (!folded) return;
  folded.open = true;
  unfold(folded);
}

/** @param {HTMLFormElement} form One that is marked has a single choice, and then needs no button. */
function sendOnChange(form) {
  if (form.dataset.sendsItself === undefined) return;
  for (const button of form.querySelectorAll("button")) button.hidden = true;
  form.addEventListener("change", () => form.requestSubmit());
}

/** @param {Element} editor The rows of a link's rules. The last one is drawn empty. */
function offerRuleButtons(editor) {
  for (const button of editor.querySelectorAll("button")) button.hidden = false;
  const list = editor.querySelector("ol");
  const emptyRow = list?.lastElementChild?.cloneNode(true);
  if (!list || !emptyRow) return;
  editor.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    const row = target.closest("li");
    if (target.dataset.rule === "add") {
      list.append(emptyRow.cloneNode(true));
      list.lastElementChild?.querySelector("select")?.focus();
    } else if (target.dataset.rule === "up" && row?.previousElementSibling) {
      row.after(row.previousElementSibling);
    } else if (target.dataset.rule === "remove") {
      row?.remove();
      editor.querySelector("[data-rule=add]")?.closest("button")?.focus();
    }
  });
}

/** @param {HTMLButtonElement} button */
function offerCopy(button) {
  const [text, label] = [button.dataset.copy, button.querySelector("span")];
  if (text === undefined || !label) return;
  button.hidden = false;
  button.addEventListener("click", async () => {
    const copied = await copy(text);
    button.focus();
    button.classList.toggle("copied", copied);
    label.textContent = copied ? "Copied" : "Not copied";
    setTimeout(() => {
      button.classList.remove("copied");
      label.textContent = "Copy";
    }, COPIED_FOR_MS);
  });
}

/**
 * @param {string} text
 * @returns {Promise<boolean>} Whether the text is on the clipboard.
 */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Over plain HTTP there is no `navigator.clipboard`.
    const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true, className: "unseen" });
    document.body.append(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    return copied;
  }
}
