"""Headless Chromium, kept on loopback."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

_FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-sync"]
WITHOUT_3D = 'localStorage.setItem("view", "off")'
"""A script that has the operator's page start with its 3D view switched off."""


@contextmanager
def browser_page():
    """Yield a page. A request to any other host is blocked, and fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser, outside = playwright.chromium.launch(executable_path=chromium, args=_FLAGS), []
        page = browser.new_page(viewport={"width": 800, "height": 500})
        page.set_default_timeout(90_000)
        page.route(
            lambda url: urlsplit(url).hostname not in (None, "127.0.0.1", "127.0.0.2"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        yield page
        browser.close()
    assert not outside
