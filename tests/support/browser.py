"""Headless Chromium, driven by the few WebDriver commands that the tests need."""

import base64
import contextlib
import os
import shutil

import urllib3

from tests.support.programs import eventually, free_port, running

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Browser:
    def __init__(self, url):
        self._url = url

    def open(self, url):
        _call("POST", f"{self._url}/url", url=url)

    def evaluate(self, expression):
        return _call("POST", f"{self._url}/execute/sync", script=f"return ({expression})", args=[])

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(each => each.textContent.trim())"
        )

    def click(self, selector):
        _call("POST", f"{self._element(selector)}/click")

    def type(self, selector, text):
        _call("POST", f"{self._element(selector)}/value", text=text)

    def boxes(self, selector):
        """Where each matching element is drawn. Those that are hidden are left out."""
        shown = f"[...document.querySelectorAll({selector!r})].filter(each => each.checkVisibility())"
        return self.evaluate(f"{shown}.map(each => each.getBoundingClientRect())")

    def _element(self, selector):
        (element,) = _call("POST", f"{self._url}/element", using="css selector", value=selector).values()
        return f"{self._url}/element/{element}"

    def devtools(self, command, **parameters):
        return _call("POST", f"{self._url}/goog/cdp/execute", cmd=command, params=parameters)

    def emulate(self, *, width=1160, scheme="light", scale=1):
        size = {"width": width, "height": 600, "deviceScaleFactor": scale, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)
        self.devtools(
            "Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}]
        )

    def complaints(self):
        """What the console has reported since the last call: script errors, blocked or failed loads."""
        return [entry["message"] for entry in _call("POST", f"{self._url}/se/log", type="browser")]

    def screenshot(self):
        """The whole page, as PNG."""
        return base64.b64decode(self.devtools("Page.captureScreenshot", captureBeyondViewport=True)["data"])


def _call(method, address, /, **body):
    response = urllib3.request(method, address, json=body if method == "POST" else None, timeout=180)
    assert response.status == 200, response.data
    return response.json()["value"]


def _on_path(name):
    if path := shutil.which(name):
        return path
    raise FileNotFoundError(f"{name} is not on PATH: install Chromium and its driver")


@contextlib.contextmanager
def chromium(directory):
    port = free_port()
    driver = f"http://127.0.0.1:{port}"
    # Chromium's own sandbox does not start under root.
    flags = [
        *_FLAGS,
        f"--user-data-dir={directory}/profile",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    wanted = {"goog:chromeOptions": {"binary": _on_path("chromium"), "args": flags}}

    def ready():
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            return _call("GET", f"{driver}/status")["ready"]

    with running([_on_path("chromedriver"), f"--port={port}"], directory / "chromedriver.log"):
        eventually(ready, "chromedriver")
        session = _call("POST", f"{driver}/session", capabilities={"alwaysMatch": wanted})["sessionId"]
        try:
            yield Browser(f"{driver}/session/{session}")
        finally:
            _call("DELETE", f"{driver}/session/{session}")
