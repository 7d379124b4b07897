"""Real Chromium, driven through its DevTools pipe. It can reach nothing but loopback."""

import base64
import json
import os
import subprocess

from tests.support.chromium import offline_command
from tests.support.daemon import wait_for


class Browser:
    """A context manager with one tab."""

    def __init__(self, folder):
        command = [*offline_command(folder), "--remote-debugging-pipe", "about:blank"]
        # Chromium reads commands from descriptor 3, and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._unread, self._number, self._tab = b"", 0, {}

    def __enter__(self):
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._tab = self.call("Target.attachToTarget", targetId=target, flatten=True)
        return self

    def __exit__(self, *_error):
        self._process.terminate()
        self._process.communicate()

    def call(self, method, **params):
        self._number += 1
        request = {"id": self._number, "method": method, "params": params, **self._tab}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            while b"\0" not in self._unread:
                data = os.read(self._process.stdout.fileno(), 1 << 20)
                assert data, "Chromium has ended"
                self._unread += data
            text, _, self._unread = self._unread.partition(b"\0")
            if (reply := json.loads(text)).get("id") == self._number:
                return reply.get("result", {})

    def evaluate(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply.get("result", {}).get("value")

    @property
    def text(self):
        return self.evaluate("document.body.innerText")

    def visit(self, url):
        self._load(lambda: self.call("Page.navigate", url=url))

    def press(self, text):
        """Move with the Tab key to the link or button with this text, and press Enter."""
        is_there = f"document.activeElement.innerText.trim() == {json.dumps(text)}"
        for _ in range(200):
            self._key("Tab", 9)
            if self.evaluate(is_there):
                return self._load(lambda: self._key("Enter", 13, text="\r"))
        raise AssertionError(f"the keyboard does not reach {text!r} in:\n{self.text}")

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def _key(self, key, code, **more):
        for kind in ("keyDown", "keyUp"):
            self.call(
                "Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, **more
            )

    def _load(self, act):
        self.evaluate("window.isOld = true")
        act()
        is_loaded = "!window.isOld && document.readyState == 'complete'"
        wait_for(lambda: self.evaluate(is_loaded), "the next page")
