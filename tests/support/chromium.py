"""Which words of a page real Chromium shows. It runs offline, on a file."""

import html
import json
import os
import re
import shutil
import subprocess

from tests.support.require import require

# A word is seen if a point inside it hits its element, and it is large and distinct enough.
_SCRIPT = """
const channels = colour => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);

function contrast(element) {
  const view = element.ownerDocument.defaultView;
  const ink = channels(view.getComputedStyle(element).webkitTextFillColor);
  let paper = null, opacity = ink[3];
  for (let around = element; around; around = around.parentElement) {
    const style = view.getComputedStyle(around), colour = channels(style.backgroundColor);
    opacity *= style.opacity;
    if (!paper && colour[3]) paper = colour;
  }
  paper ??= [255, 255, 255];
  return opacity * [0, 1, 2].reduce((sum, n) => sum + Math.abs(ink[n] - paper[n]), 0);
}

function isHit(node, box) {
  const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
  const page = node.ownerDocument, hits = page.elementsFromPoint(x, y);
  return box.height > 3 && hits.includes(node.parentElement);
}

function seenWords(page) {
  const nodes = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT), seen = [];
  for (let node; (node = nodes.nextNode()); ) {
    const element = node.parentElement, range = page.createRange();
    if (!element.checkVisibility({visibilityProperty: true}) || contrast(element) <= 36) continue;
    for (const word of node.data.matchAll(/w\\d+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const isFolded = element.matches("details:not([open])");
      if (!isFolded && isHit(node, range.getBoundingClientRect())) seen.push(word[0]);
    }
  }
  return seen;
}

const frame = document.querySelector("iframe");
document.querySelector("pre").textContent = JSON.stringify(PAGES.map(source => {
  const page = frame.contentDocument;
  page.open(); page.write(source); page.close();
  // An inline element with no look of its own gets no box, and then may not be hit.
  page.head.insertAdjacentHTML("beforeend", "<style>* { outline: 1px solid #0000 }</style>");
  return WIDTHS.map(width => { frame.style.width = width + "px"; return seenWords(page); });
}));
"""


def offline_command(folder):
    """Starts a Chromium that finds no host but 127.0.0.1."""
    program = shutil.which("chromium")
    require(program, "Chromium")
    options = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        " --disable-component-update --disable-sync --no-proxy-server"
    )
    return [
        program,
        *options.split(),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={folder / 'profile'}",
    ]


def seen_words(pages, widths, folder):
    """For each page and each width, the words of the form w123 that can be seen."""
    data = f"const PAGES = {json.dumps(pages)}, WIDTHS = {list(widths)};".replace("<", "\\u003c")
    harness = folder / "pages.html"
    harness.write_text(
        f"<!DOCTYPE html><iframe height=4000></iframe><pre></pre><script>{data}{_SCRIPT}</script>"
    )
    command = [*offline_command(folder), "--dump-dom", harness.as_uri()]
    dump = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dump)[1]))
