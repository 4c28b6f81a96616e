// Every page works without this script. It keeps pages up to date, adds keys, and remembers a sign-in.

const POLL_MS = 1000;
const HOME = `home of ${new URL(import.meta.url).pathname}`;

let hasTyped = false;

const find = (selector) => document.querySelector(selector);

/** Makes `old` look like `fresh`. What is the same stays in place, with its focus and its selection. */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id || !(old instanceof Element)) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);

  const wanted = [...fresh.childNodes];
  for (const child of [...old.children]) {
    if (child.id && !wanted.some((node) => node.id === child.id)) child.remove();
  }
  wanted.forEach((node, place) => {
    const current = old.childNodes[place];
    if (current && current.id === node.id) morph(current, node);
    else old.insertBefore(node, current ?? null);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

/** Only the parts marked `data-live` change, and nothing that is typed in is among them. */
async function refresh() {
  const url = new URL(location.href);
  url.searchParams.set("live", "");
  const response = await fetch(url, { signal: AbortSignal.timeout(10 * POLL_MS) });
  if (response.status === 401)
    find("#offline").textContent = "You are signed out. Reload to sign in.";
  if (!response.ok) return false;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (old) morph(old, fresh);
  }
  return true;
}

async function keepUpToDate() {
  while (find("[data-poll]")) {
    await new Promise((resume) => setTimeout(resume, document.hidden ? 5 * POLL_MS : POLL_MS));
    find("#offline").hidden = await refresh().catch(() => false);
  }
  for (const button of document.querySelectorAll("[data-decides]")) button.disabled = true;
}

/** A key follows a link, or moves the focus. It takes Enter as well to decide, or to leave typing behind. */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[event.key];
  const target = step
    ? rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]
    : find(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches("a[data-key]") && !hasTyped) target.click();
  else target.focus();
}

/** Storage is separate for each port, as cookies are not, so the secret path is safe in it. */
function rememberSignIn() {
  const home = find("[data-home]");
  const form = find("#sign-in");
  if (home) {
    localStorage.setItem(HOME, new URL(home.dataset.home, location.href).pathname);
  } else if (form?.matches("[data-resume]") && localStorage.getItem(HOME)) {
    location.replace(localStorage.getItem(HOME) + form.elements.next.value);
  } else if (form && location.pathname.startsWith(localStorage.getItem(HOME))) {
    localStorage.removeItem(HOME);
  }
}

document.documentElement.classList.add("scripted");
document.addEventListener("keydown", onKey);
document.addEventListener("input", () => {
  hasTyped = true;
});
keepUpToDate();
rememberSignIn();
