// Keeps the list and an open approval up to date.

const POLL_MS = 1000;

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
  url.searchParams.set("live", find("#decide")?.elements.digest.value ?? "");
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

export async function keepUpToDate() {
  while (find("[data-poll]")) {
    await new Promise((resume) => setTimeout(resume, document.hidden ? 5 * POLL_MS : POLL_MS));
    find("#offline").hidden = await refresh().catch(() => false);
  }
  for (const button of document.querySelectorAll("#approve, #decline")) button.disabled = true;
}
