"use strict";
// Folded parts open for print, and when a link leads into them.
{
  let opened = [];
  addEventListener("beforeprint", () => {
    opened.push(...document.querySelectorAll("details:not([open])"));
    for (const part of opened) part.open = true;
  });
  addEventListener("afterprint", () => {
    for (const part of opened) part.open = false;
    opened = [];
  });
  const reveal = () => {
    const target = document.getElementById(location.hash.slice(1));
    for (let part = target?.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
    target?.scrollIntoView();
  };
  addEventListener("hashchange", reveal);
  reveal();

  const unfold = document.getElementById("unfold");
  if (unfold) {
    unfold.hidden = false;
    unfold.onclick = () => {
      const open = unfold.textContent === "Unfold everything";
      for (const part of document.querySelectorAll("details")) part.open = open;
      unfold.textContent = open ? "Fold everything" : "Unfold everything";
    };
  }
}
