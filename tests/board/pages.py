"""Reading and steering the page."""

from tests.board.helpers import eventually

_TRACES = """(panel, kind) => panel.getAttribute("aria-busy") === "true" ? [] :
    (panel.querySelector(".plot").data ?? []).filter((trace) => trace.meta === kind)
        .map(({name, x, y}) => ({name, x, y}))"""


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
