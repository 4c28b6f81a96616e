// Keeps the count in every page's title true, and raises a notification of each new approval for those who want one.

const POLL_MS = 2000;
const WANTED = `notify for ${new URL(import.meta.url).pathname}`;
/** When the newest approval opened that this browser knows of. Its tabs share this, so only one of them tells. */
const KNOWN = `newest for ${new URL(import.meta.url).pathname}`;

const find = (selector) => document.querySelector(selector);
const isOn = () =>
  localStorage.getItem(WANTED) !== null && window.Notification?.permission === "granted";

function showCount(waiting) {
  const title = document.title.replace(/^\(\d+\) /, "");
  document.title = waiting > 0 ? `(${waiting}) ${title}` : title;
  find("#waiting").textContent = waiting.toLocaleString("en");
  find("#waiting").hidden = waiting === 0;
}

function tell(home, waiting, newest) {
  if (!newest || newest.opened <= Number(localStorage.getItem(KNOWN))) return;
  localStorage.setItem(KNOWN, newest.opened);
  if (!isOn()) return;
  const title = waiting > 1 ? `${waiting} approvals are waiting` : "An approval is waiting";
  // One tag for all, so that a flood of asks replaces one notification and does not pile them up.
  const notification = new Notification(title, { body: newest.text, tag: WANTED, renotify: true });
  notification.addEventListener("click", () => {
    window.focus();
    location.assign(new URL(`approvals/${newest.id}`, home));
    notification.close();
  });
}

async function askForNews(home) {
  const response = await fetch(new URL("news", home), { signal: AbortSignal.timeout(5 * POLL_MS) });
  if (!response.ok) return;
  const { waiting, newest } = await response.json();
  showCount(waiting);
  tell(home, waiting, newest);
}

function offerNotifications(button) {
  const showState = () => {
    button.textContent = isOn() ? "Notifications on" : "Notify me";
    button.ariaPressed = isOn();
  };
  showState();
  button.hidden = false;
  button.addEventListener("click", async (event) => {
    if (event.detail > 1) return;
    if (isOn()) {
      localStorage.removeItem(WANTED);
    } else if ((await Notification.requestPermission()) === "granted") {
      localStorage.setItem(WANTED, "");
    } else {
      button.textContent = "The browser blocks notifications";
      return;
    }
    showState();
  });
}

export async function followNews() {
  const navigation = find("[data-home]");
  if (!navigation) return;
  const home = new URL(navigation.dataset.home, location.href);
  // Browsers notify only for pages from https or from this machine.
  if (window.Notification && isSecureContext) offerNotifications(find("#notify"));
  for (;;) {
    // A failure needs no word here: the next try follows, and a page that must be current says when it is not.
    await askForNews(home).catch(() => {});
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}
