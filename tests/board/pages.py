"""Reading and steering the page."""

from tests.board.helpers import eventually

_TRACES = """(panel, kind) => panel.getAttribute("aria-busy") === "true" ? [] :
    (panel.querySelector(".plot").data ?? []).filter((trace) => trace.meta === kind)
        .map(({name, x, y, line, error_y}) => ({name, x, y, line, error_y}))"""


def panel_of(page, metric):
    panel = page.locator(".panel").filter(has=page.get_by_text(metric, exact=True))
    panel.scroll_into_view_if_needed()
    return panel


def drawn(panel, kind="mean", until=bool):
    """The panel's traces of a kind, once they satisfy `until`."""
    return eventually(lambda: (traces := panel.evaluate(_TRACES, kind)) and until(traces) and traces)


def named(*names):
    return lambda traces: [trace["name"] for trace in traces] == list(names)


def axis(panel, name="xaxis"):
    return panel.locator(".plot").evaluate("(plot, name) => plot.layout[name]", name)


def drag_across(panel, start, end):
    """From one share of the plot's width to another."""
    box, mouse = panel.locator(".nsewdrag").first.bounding_box(), panel.page.mouse
    mouse.move(box["x"] + start * box["width"], box["y"] + box["height"] / 2)
    mouse.down()
    mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2, steps=4)
    mouse.up()


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def download(owner, choice):
    """The path of what one of a panel's downloads gives."""
    owner.get_by_label("Download").click()
    with owner.page.expect_download() as waiting:
        owner.get_by_role("button", name=choice).click()
    return waiting.value.path()


def key_of(metric, env="e"):
    """A panel's, in the view's `pins` and `logs`."""
    return f"'{metric}','{env}','env_step'"


def zoom(metric, low, high, env="e"):
    """The view's `zoom` for one panel."""
    return {f"{key_of(metric, env)}|step": {"x": [low, high]}}


def cut_off(locator):
    """The texts of those elements that the window, or a box around them, does not show whole."""
    return locator.evaluate_all(
        """elements => elements.filter((element) => {
            const range = document.createRange();
            range.selectNodeContents(element);
            const text = range.getBoundingClientRect();
            for (let around = element; around; around = around.parentElement) {
                const box = around.getBoundingClientRect();
                if (!box.width) continue;
                if (text.right > box.right + 1 || text.left < box.left - 1) return true;
                if (around.matches("aside, .legend") && text.bottom > box.bottom + 1) return true;
            }
            return !text.width;
        }).map((element) => element.textContent)"""
    )
