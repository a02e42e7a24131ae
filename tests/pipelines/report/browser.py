"""Headless Chromium and Firefox behind one small interface. They open local files only."""

import base64
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

_CHROMIUM_FLAGS = (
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
_FIREFOX_PREFERENCES = {
    "marionette.port": 0,  # any free one
    "services.settings.server": "data:,",
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}
_PATIENCE = 120  # seconds


class Browser:
    """What a reader does. A subclass has `open`, `evaluate`, `press`, `type` and `pdf`."""

    def focus(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def use(self, selector):
        """Follow a link or press a button, by keyboard."""
        self.focus(selector)
        self.press("Enter")
        self.evaluate("new Promise(done => setTimeout(done, 50))")

    def search(self, text):
        self.evaluate("document.getElementById('search').select()")
        self.focus("#search")
        self.type(text)

    def choose(self, label, option):
        self.evaluate(f"""(() => {{
          const label = [...document.querySelectorAll("label")].find(each => each.firstChild.textContent === {json.dumps(label)});
          const select = label.querySelector("select");
          select.value = [...select.options].find(each => each.text === {json.dumps(option)}).value;
          select.dispatchEvent(new Event("change"));
        }})()""")  # noqa: E501

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)")

    def printed(self):
        """The text of each printed page."""
        text = subprocess.run(["pdftotext", "-raw", "-", "-"], input=self.pdf(), capture_output=True, check=True).stdout
        return [" ".join(page.split()) for page in text.decode().split("\f")[:-1]]


class Chromium(Browser):
    """Driven through its DevTools pipe."""

    def __init__(self, process):
        self._process = process
        self._session = None
        self._events = []
        self._unread = b""
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")
        self.resize(1280)

    def call(self, method, **params):
        session = {"sessionId": self._session} if self._session else {}
        self._process.stdin.write(json.dumps({"id": 1, "method": method, "params": params} | session).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (answer := self._receive()):
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1(1 << 20)
            assert chunk, "Chromium has stopped"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        if "method" in (message := json.loads(text)):
            self._events.append(message)
        return message

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    def open(self, path):
        self._events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self._seen("Page.loadEventFired"):
            self._receive()

    def resize(self, width, height=800):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def type(self, text):
        self.call("Input.insertText", text=text)

    def press(self, key):
        code, text = {"Enter": (13, "\r"), "Tab": (9, "")}[key]
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, text=text)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def pdf(self):
        return base64.b64decode(self.call("Page.printToPDF")["data"])

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    @property
    def requests(self):
        """What the page has asked for since it was opened, apart from the data that it holds itself."""
        addresses = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        return [address for address in addresses if not address.startswith("data:")]

    @property
    def complaints(self):
        return self._seen("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")


class Firefox(Browser):
    """Driven through Marionette, whose messages are JSON after their length and a colon."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.call("NewSession")

    def call(self, command, **params):
        message = json.dumps([0, 1, f"WebDriver:{command}", params]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return (result or {}).get("value")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox has stopped"
            length += byte
        return json.loads(self._stream.read(int(length)))

    def open(self, path):
        self.call("Navigate", url="about:blank")
        self.call("Navigate", url=path.resolve().as_uri())

    def evaluate(self, script):
        return self.call("ExecuteScript", script=f"return {script.strip()}", args=[])

    def type(self, text):
        strokes = [{"type": way, "value": letter} for letter in text for way in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def press(self, key):
        self.type({"Enter": "\ue007", "Tab": "\ue004"}[key])

    def pdf(self):
        return base64.b64decode(self.call("Print", page={"width": 21.0, "height": 29.7}, background=True))


@contextmanager
def chromium(program, profile):
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it will not start as root otherwise
    flags = [*_CHROMIUM_FLAGS, *as_root, f"--user-data-dir={profile}"]
    command = ["sh", "-c", _ON_DESCRIPTORS_3_AND_4, "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Chromium(process)
        finally:
            process.terminate()


@contextmanager
def firefox(program, profile):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + _PATIENCE
            while not (port.is_file() and port.read_text()):
                assert process.poll() is None, "Firefox has stopped"
                assert time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            with (
                socket.create_connection(("127.0.0.1", int(port.read_text())), _PATIENCE) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
