"""Headless Chromium, driven through its DevTools pipe. It opens local files only."""

import json
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
)
_ON_DESCRIPTORS_3_AND_4 = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'


@dataclass
class Browser:
    process: subprocess.Popen
    session: str | None = None
    events: list = field(default_factory=list)
    unread: bytes = b""

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params} | ({"sessionId": self.session} if self.session else {})
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (answer := self._receive()):
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1(1 << 20)
            assert chunk, "Chromium has stopped"
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        if "method" in (message := json.loads(text)):
            self.events.append(message)
        return message

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self._seen("Page.loadEventFired"):
            self._receive()

    def resize(self, width):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def _seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    @property
    def requests(self):
        """What the page has asked for since it was opened, apart from the data that it holds itself."""
        addresses = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        return [address for address in addresses if not address.startswith("data:")]

    @property
    def complaints(self):
        return self._seen("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")


@contextmanager
def chromium(program, profile):
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it will not start as root otherwise
    command = ["sh", "-c", _ON_DESCRIPTORS_3_AND_4, "sh", program, *_FLAGS, *as_root, f"--user-data-dir={profile}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            browser = Browser(process)
            target = browser.call("Target.createTarget", url="about:blank")["targetId"]
            browser.session = browser.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
            for domain in ("Page", "Network", "Log", "Runtime"):
                browser.call(f"{domain}.enable")
            yield browser
        finally:
            process.terminate()
