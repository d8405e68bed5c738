// The header's tabs, which arrow keys move between.

import { $ } from "./dom.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
const nameOf = (tab) => tab.getAttribute("aria-controls");
let openers = {};

/** `onOpen` has a function for each view that needs one. */
export function startTabs(onOpen) {
  openers = onOpen;
  tabs.forEach((tab, i) => {
    tab.onclick = () => openTab(nameOf(tab));
    tab.onkeydown = (event) => {
      const next = tabs.at((i + { ArrowRight: 1, ArrowLeft: -1 }[event.key]) % tabs.length);
      if (event.key === "ArrowRight" || event.key === "ArrowLeft") (next.focus(), next.click());
    };
  });
  openTab("explore");
}

export function openTab(name) {
  for (const tab of tabs) {
    const open = nameOf(tab) === name;
    [tab.ariaSelected, tab.tabIndex, $(nameOf(tab)).hidden] = [open, open ? 0 : -1, !open];
  }
  openers[name]?.();
}
