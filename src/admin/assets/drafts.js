// Keeps an edit, an answer and a reason while their writer looks at other pages. They stay in this tab's own storage,
// until they are sent, the tab is closed or the reviewer signs out.

const find = (selector) => document.querySelector(selector);
const storageKey = (approval) => `draft of ${approval}`;
const isBox = (control) => control.type === "checkbox" || control.type === "radio";
const nameOf = (control) => (isBox(control) ? `${control.name}=${control.value}` : control.id);
const isEdit = (name) => name === "edit" || name.startsWith("words");

/** The scope is left out, so that no grant is ever made by a choice that was forgotten. */
function controlsOf(form) {
  const typedIn = "textarea, select, input:not([type=hidden], [type=submit], [name=scope])";
  return [...form.elements].filter((control) => control.matches(typedIn));
}

function restore(form, draft) {
  for (const control of controlsOf(form)) {
    const kept = draft[nameOf(control)];
    if (kept !== undefined) control[isBox(control) ? "checked" : "value"] = kept;
  }
}

function note(form, draft, touched) {
  // Checking one radio button unchecks another, which gets no event.
  const group = isBox(touched)
    ? controlsOf(form).filter(({ name }) => name === touched.name)
    : [touched];
  for (const control of group)
    draft[nameOf(control)] = isBox(control) ? control.checked : control.value;
  // After a failed attempt, the page itself came with what was typed, and so does not know the original.
  if (touched.value === touched.defaultValue && !isBox(touched) && !form.matches("[data-failed]")) {
    delete draft[nameOf(touched)];
  }
}

function warnOfLoss(event) {
  event.preventDefault();
}

function save(form, draft) {
  try {
    sessionStorage.setItem(storageKey(form.dataset.approval), JSON.stringify(draft));
    removeEventListener("beforeunload", warnOfLoss);
  } catch {
    // It is too large for the storage, so the browser must ask before it leaves this page.
    addEventListener("beforeunload", warnOfLoss);
  }
}

/** Only an editor sends its edit, so every other view says that there is one. */
function pointToEdit(form, draft) {
  const unshown = Object.keys(draft).filter(
    (name) => isEdit(name) && !document.getElementById(name),
  );
  const approve = find("#approve:enabled");
  if (unshown.length === 0 || !approve) return;
  const notice = find("#draft");
  const verb = approve.textContent;
  notice.hidden = false;
  notice.querySelector("a").href = unshown.includes("edit") ? "?edit" : "?edit=words";
  if (!form.querySelector("textarea")) approve.textContent = "Approve without the edit";
  notice.querySelector("button").addEventListener("click", () => {
    for (const name of unshown) delete draft[name];
    save(form, draft);
    notice.hidden = true;
    approve.textContent = verb;
  });
}

export function keepDrafts() {
  const decided = find("[data-decided]");
  if (decided) sessionStorage.removeItem(storageKey(decided.dataset.decided));
  find(".who")?.addEventListener("submit", () => sessionStorage.clear());

  const form = find("#decide");
  if (!form) return;
  const draft = JSON.parse(sessionStorage.getItem(storageKey(form.dataset.approval)) ?? "{}");
  if (!form.matches("[data-failed]")) restore(form, draft);
  pointToEdit(form, draft);
  document.addEventListener("input", ({ target }) => {
    if (!controlsOf(form).includes(target)) return;
    note(form, draft, target);
    save(form, draft);
  });
  form.addEventListener("submit", () => removeEventListener("beforeunload", warnOfLoss));
  for (const tab of document.querySelectorAll(".tabs > a")) tab.removeAttribute("target");
}
