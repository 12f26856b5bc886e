// Keeps what is typed into a form until the server has accepted it, and puts it back whenever the form is drawn again.
//
// Drafts are in the tab's session storage, under the viewer and the form's address. They never hold a password, and
// they go when the tab is closed or the viewer signs out.

/** @typedef {Record<string, string[]>} Values The values of each name, in the order of its controls. */
/**
 * @typedef {object} Draft
 * @property {Values} typed Only the fields that were changed, so that the others show the link as it is now.
 * @property {Values} before What those held before.
 * @property {string} [nonce] With it, a create whose answer was lost makes no second link.
 * @property {string} [version] The version of the link that was edited.
 * @property {string} [page] The query of the page that it was typed on.
 * @property {boolean} hadPassword
 */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

const UNSAVED = "[type=hidden], [type=password], [type=file]";
const TEXT = `textarea, input[name]:not(${UNSAVED}, [type=checkbox])`;
const { viewer, reloadable } = document.documentElement.dataset;

// A page that says "try again" does not know who is looking.
if (viewer) sessionStorage.setItem("viewer", viewer);
const refused = settleLastSubmission();
let isSaving = true;
/** @type {Map<HTMLFormElement, () => string[]>} For each form, what gives the names of its changed fields. */
const unsavedNames = new Map();
// Such a page is reloaded. What its forms still hold may have been accepted since.
addEventListener("pageshow", ({ persisted }) => persisted && (isSaving = false));

for (const form of document.forms) {
  const key = `${sessionStorage.getItem("viewer")} ${form.action}`;
  const isDrafted = form.method === "post" && form.enctype !== "multipart/form-data" && !("notDrafted" in form.dataset);
  if (viewer && isDrafted && form.querySelector(TEXT)) {
    keep(form, key);
  } else if ("again" in form.dataset) {
    noteSubmissions(form, key);
  } else if ("signsOut" in form.dataset) {
    form.addEventListener("submit", () => {
      isSaving = false;
      sessionStorage.clear();
    });
  }
}

for (const link of document.querySelectorAll("[data-needs-saved-target]")) {
  link.addEventListener("click", (event) => holdIfTargetIsUnsaved(event, link));
}

/**
 * Freezing fixes the destination and the rules that are saved, which must be those that the page shows.
 * @param {Event} event
 * @param {Element} link
 */
function holdIfTargetIsUnsaved(event, link) {
  const isTarget = (/** @type {string} */ name) => name === "destination" || name.startsWith("rule_");
  if (![...unsavedNames.values()].some((names) => names().some(isTarget))) return;
  event.preventDefault();
  document.querySelector("#unsaved")?.remove();
  const note = Object.assign(document.createElement("p"), { id: "unsaved", className: "note error", role: "alert" });
  note.append("You have changed the destination or the rules. Save that, or put it back, before you freeze the link.");
  link.after(note);
}

/** Drops the draft of the form that was sent last if it was accepted. Returns its key if this page is its refusal. */
function settleLastSubmission() {
  /** @type {{ key: string, once?: string } | null} */
  const sent = JSON.parse(sessionStorage.getItem("sent") ?? "null");
  if (!sent) return undefined;
  sessionStorage.removeItem("sent");
  // A search has no `once`, and needs no receipt.
  if (sent.once && !document.cookie.includes(`linkstone_receipt=${sent.once}`)) {
    return reloadable === undefined ? sent.key : undefined;
  }
  sessionStorage.removeItem(sent.key);
  return undefined;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} key
 */
function noteSubmissions(form, key) {
  form.addEventListener("submit", () => sessionStorage.setItem("sent", JSON.stringify({ key, once: field(form, "once")?.value })));
}

/**
 * @param {HTMLFormElement} form
 * @param {string} key
 */
function keep(form, key) {
  // Otherwise going back would fill in, a second time, what has been accepted.
  form.autocomplete = "off";
  /** @type {Draft | null} */
  let stored = JSON.parse(sessionStorage.getItem(key) ?? "null");
  const drawn = read(form);
  // A destination that the page's address has brought is not replaced by the draft of another link.
  if ("filledIn" in form.dataset && stored?.page !== location.search) stored = null;
  // A refused form comes back from the server with what was typed, and perhaps with a correction.
  const isShown = stored && (key === refused || restore(form, stored, drawn, () => discard(key)));
  const before = isShown ? { ...drawn, ...stored?.before } : drawn;

  const changedNames = () => {
    const now = read(form);
    const isChanged = (/** @type {string} */ name) => !same(now[name], before[name]);
    // The fields of rules make sense only together.
    const hasNewRules = Object.keys(before).some((name) => name.startsWith("rule_") && isChanged(name));
    return Object.keys(before).filter((name) => (name.startsWith("rule_") ? hasNewRules : isChanged(name)));
  };
  unsavedNames.set(form, changedNames);
  const save = () => {
    if (!isSaving) return;
    const now = read(form);
    const names = changedNames();
    const pick = (/** @type {Values} */ values) => Object.fromEntries(names.map((name) => [name, values[name] ?? []]));
    const hadPassword = Boolean(passwordOf(form)?.value || field(form, "had_password"));
    /** @type {Draft} */
    const draft = { typed: pick(now), before: pick(before), nonce: field(form, "nonce")?.value, version: field(form, "version")?.value, page: location.search, hadPassword };
    if (names.length > 0 || hadPassword) sessionStorage.setItem(key, JSON.stringify(draft));
    else sessionStorage.removeItem(key);
  };
  // Whoever types a password and deletes it wants none.
  passwordOf(form)?.addEventListener("input", () => field(form, "had_password")?.remove());
  form.addEventListener("input", save);
  addEventListener("pagehide", save);
  noteSubmissions(form, key);
}

/**
 * @param {HTMLFormElement} form
 * @param {Draft} draft
 * @param {Values} drawn
 * @param {() => void} onDiscard
 * @returns {boolean} Whether the draft differs from what was drawn.
 */
function restore(form, draft, drawn, onDiscard) {
  const names = Object.keys(draft.typed).filter((name) => name in drawn);
  const lacksPassword = draft.hadPassword && passwordOf(form);
  // The link may have been frozen, or have ended, since this was typed.
  const lost = Object.keys(draft.typed).filter((name) => !(name in drawn)).flatMap((name) => draft.typed[name]).filter(Boolean);
  if (!lacksPassword && lost.length === 0 && names.every((name) => same(draft.typed[name], drawn[name]))) return false;
  if (names.includes("rule_destination")) resizeRules(form, draft.typed.rule_destination.length);
  for (const name of names) {
    controls(form).filter((control) => control.name === name).forEach((control, index) => write(control, draft.typed[name], index));
  }
  const [nonce, version, password] = [field(form, "nonce"), field(form, "version"), passwordOf(form)];
  if (nonce && draft.nonce) nonce.value = draft.nonce;
  // If someone has changed the same field since, saving must meet that as a conflict.
  const isOvertaken = names.some((name) => !same(draft.before[name], drawn[name]));
  if (version && draft.version && isOvertaken) version.value = draft.version;
  if (password && draft.hadPassword) {
    password.after(Object.assign(document.createElement("input"), { type: "hidden", name: "had_password", value: "yes" }));
    password.parentElement?.querySelector(".note")?.replaceChildren("Please type it again.");
    reveal(password);
  }
  const button = Object.assign(document.createElement("button"), { type: "button", className: "link", textContent: "Discard it" });
  button.addEventListener("click", onDiscard);
  const note = Object.assign(document.createElement("p"), { className: "notice warning draft whole", role: "status" });
  note.append("What you typed here has not been saved yet. ");
  if (lost.length > 0) note.append(`This part no longer can be, as its field is gone: ${lost.join(", ")}. `);
  note.append(button);
  form.prepend(note);
  document.querySelector("#news")?.append(" Another form on this page has changes that are not saved yet.");
  return true;
}

/** @param {string} key */
function discard(key) {
  // Each form saves as the page goes, so this comes after them.
  addEventListener("pagehide", () => sessionStorage.removeItem(key));
  location.reload();
}

/**
 * @param {HTMLFormElement} form
 * @param {number} count
 */
function resizeRules(form, count) {
  const list = form.querySelector("[data-rules] ol");
  while (list?.lastElementChild && list.children.length !== count) {
    if (list.children.length > count) list.lastElementChild.remove();
    else list.append(list.lastElementChild.cloneNode(true));
  }
}

/**
 * @param {HTMLFormElement} form
 * @returns {Values}
 */
function read(form) {
  const sent = new FormData(form);
  return Object.fromEntries(controls(form).map(({ name }) => [name, sent.getAll(name).map(String)]));
}

/**
 * @param {Control} control
 * @param {string[]} values Those of all controls with its name.
 * @param {number} index Its place among them.
 */
function write(control, values, index) {
  const value = values[index] ?? "";
  if (control instanceof HTMLInputElement && control.type === "checkbox") {
    control.checked = values.includes(control.value);
  } else {
    // A rule from the API may have a choice of its own, and may have moved to another row.
    if (control instanceof HTMLSelectElement && ![...control.options].some((option) => option.value === value)) {
      control.add(new Option(value, value));
    }
    control.value = value;
    // Otherwise the next URL that is pasted would be added to this one.
    if (control instanceof HTMLInputElement && control.autofocus) control.select();
  }
  reveal(control);
}

/** @param {Element} control */
function reveal(control) {
  for (let folded = control.closest("details"); folded; folded = folded.parentElement?.closest("details") ?? null) {
    folded.open = true;
  }
}

/** @param {HTMLFormElement} form */
function controls(form) {
  const named = [...form.querySelectorAll(`:is(input, select, textarea)[name]:not(${UNSAVED})`)];
  return /** @type {Control[]} */ (named);
}

/**
 * @param {HTMLFormElement} form
 * @param {string} name
 */
function field(form, name) {
  return [...form.querySelectorAll("input")].find((input) => input.name === name);
}

/** @param {HTMLFormElement} form A link's password, which must not be left out unnoticed. */
function passwordOf(form) {
  return [...form.querySelectorAll("input")].find((input) => "asksAgain" in input.dataset);
}

/**
 * @param {string[] | undefined} one
 * @param {string[] | undefined} other
 */
function same(one, other) {
  return JSON.stringify(one ?? []) === JSON.stringify(other ?? []);
}
