// Keys, and the guards that keep a stray key or a second click from deciding anything.

/** After a key that is no shortcut, someone is typing words in the wrong place until they pause this long. */
const TYPING_MS = 1500;
/** If the next page has not come by then, a form may be sent again. */
const SENDING_MS = 5000;

let typingUntil = 0;
/** The control that a shortcut has just moved to. Enter there decides. */
let armed = null;

const find = (selector) => document.querySelector(selector);

function onKeyInField(event) {
  if (event.key === "Escape") event.target.blur();
  // A reason goes with either decision, so Enter declines only for someone who came here by `d`.
  if (event.key === "Enter" && event.target === armed && !event.isComposing)
    find("#decline").click();
}

function shortcutTarget(key) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[key];
  if (step)
    return rows[
      Math.min(Math.max(rows.indexOf(document.activeElement) + step, 0), rows.length - 1)
    ];
  return find(`[data-key="${CSS.escape(key)}"]`);
}

/** A key follows a link, or moves the focus. It takes Enter as well to decide. */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])")) {
    onKeyInField(event);
    return;
  }
  if (event.key.length > 1) return;
  if (armed === event.target) {
    // Space would press the button, and "a " is how a sentence starts.
    event.preventDefault();
    armed.blur();
  }
  const target = event.timeStamp < typingUntil ? null : shortcutTarget(event.key);
  if (!target) {
    // Space scrolls, and so is no sign of typing unless it is among other keys.
    if (event.key !== " " || event.defaultPrevented || event.timeStamp < typingUntil) {
      typingUntil = event.timeStamp + TYPING_MS;
    }
    return;
  }
  event.preventDefault();
  if (target.matches("a[data-key]")) {
    target.click();
    return;
  }
  target.focus();
  if (target.matches("[data-key]")) armed = target;
}

export function listenToKeys() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("focusout", () => {
    // The focus comes back with the window, and Space must not press the button then either.
    if (document.hasFocus()) armed = null;
  });
}

export function guardClicks() {
  // The second click of a double click may land on the next page, on whatever is there under the pointer.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("button, a, summary")) event.preventDefault();
  });
  let sendingUntil = 0;
  document.addEventListener("submit", (event) => {
    if (event.timeStamp < sendingUntil) event.preventDefault();
    else sendingUntil = event.timeStamp + SENDING_MS;
  });
  addEventListener("pageshow", () => {
    sendingUntil = 0;
  });
}
