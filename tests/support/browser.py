"""A page in headless Chromium, driven through the DevTools protocol on a pipe.

    with Page(path) as page:
        page.eval("document.title")
        page.screenshot("page.png")
        assert page.errors == [] and page.requests == []
"""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

PATIENCE = 120  # seconds
# Chromium reads commands from descriptor 3 and answers on 4.
WITH_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--remote-debugging-pipe"]


class Page:
    """`errors` holds the page's exceptions and console errors, and `requests` all else that it tried to load."""

    def __init__(self, path, width=1400, height=900, dark=False):
        chromium = shutil.which("chromium")
        if not chromium:
            pytest.skip("chromium is not installed")
        self.errors, self.requests = [], []
        self._url = Path(path).resolve().as_uri()
        self._profile = tempfile.mkdtemp(prefix="lanewise-browser-")
        self._process = subprocess.Popen(["sh", "-c", WITH_PIPES, "sh", chromium, *FLAGS,
                                          f"--user-data-dir={self._profile}", "about:blank"],
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._pending, self._sent, self._session, self._loaded = b"", 0, None, False
        try:
            self._open(width, height, dark)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        shutil.rmtree(self._profile, ignore_errors=True)

    def eval(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer["exceptionDetails"]
        return answer["result"].get("value")

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def call(self, method, **params):
        self._sent += 1
        session = {"sessionId": self._session} if self._session else {}
        request = {"id": self._sent, "method": method, "params": params, **session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._sent:
            pass
        assert "error" not in message, message
        return message["result"]

    def _open(self, width, height, dark):
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self._loaded = False
        self.call("Page.navigate", url=self._url)
        while not self._loaded:
            self._receive()

    def _receive(self):
        while b"\0" not in self._pending:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "chromium does not answer"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "chromium has ended"
            self._pending += more
        text, self._pending = self._pending.split(b"\0", 1)
        message = json.loads(text)
        method, params = message.get("method"), message.get("params")
        if method == "Page.loadEventFired":
            self._loaded = True
        elif method == "Runtime.exceptionThrown":
            self.errors.append(params["exceptionDetails"])
        elif method == "Runtime.consoleAPICalled" and params["type"] == "error":
            self.errors.append(params["args"])
        elif method == "Network.requestWillBeSent":
            if (url := params["request"]["url"]) != self._url and not url.startswith("data:"):
                self.requests.append(url)
        return message
