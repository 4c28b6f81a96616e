// Every page works without this script and its parts. They keep pages up to date, keep what was typed, add keys,
// tell of new approvals, and remember a sign-in.

import { keepDrafts } from "./drafts.js";
import { guardClicks, listenToKeys } from "./input.js";
import { keepUpToDate } from "./live.js";
import { followNews } from "./news.js";

const HOME = `home of ${new URL(import.meta.url).pathname}`;

const find = (selector) => document.querySelector(selector);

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
guardClicks();
listenToKeys();
keepUpToDate();
keepDrafts();
followNews();
rememberSignIn();
