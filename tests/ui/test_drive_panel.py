"""The panel of the page's controls, in Chromium, with no robot and so no clock to race."""

from contextlib import closing

import pytest

from kinecho.ui.server import Server, static_files
from support.browser import browser_page

MOUNT = """async () => {
    const [{ Keys }, { Panel }] = await Promise.all([import("./drive-keys.js"), import("./drive-panel.js")]);
    const isTaken = () => false;
    window.keys = new Keys({ isOn: () => true, isTaken });
    window.panel = new Panel(document.body.appendChild(document.createElement("div")), { keys });
    const state = { driving: true, following: true, sides: ["right"], grip: 0, aim: { point: [0, 0, 1], table_m: 0 } };
    window.show = (armed) => panel.show({ state: { ...state, armed }, gamepad: "", isTaken });
    show(true);
}"""


@pytest.mark.slow
def test_no_control_stays_held_once_it_has_been_let_go():
    with closing(Server(0)) as server, browser_page() as page:
        server.files = static_files("kinecho.ui.operator") | {"": ("text/html", b"<!doctype html><body>")}
        page.goto(server.address)
        page.evaluate(MOUNT)

        def is_rising():
            return page.evaluate("keys.read().move[2] > 0")

        page.hover("[data-control=up]")
        page.mouse.down()
        page.mouse.down(button="right")
        assert is_rising()
        page.mouse.up()
        assert not is_rising()
        page.mouse.up(button="right")

        page.keyboard.down("i")
        assert is_rising()
        page.keyboard.down("Meta")  # macOS then never says that the other key came up.
        assert not is_rising()

        page.get_by_label("Grip").fill("1")
        assert page.evaluate("show(true), panel.wantedGrip") == 1
        assert page.evaluate("show(false), panel.wantedGrip") is None
