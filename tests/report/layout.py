"""What must hold of any figure."""

import itertools

from matplotlib.text import Text

from rollbook.report.figures.canvas import laid_out


def legend_of(figure):
    (legend,) = figure.legends
    return {
        text.get_text(): line.get_color()
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True)
    }


def shown_texts(figure):
    unseen = set()
    for axes in [*figure.axes, *(child for one in figure.axes for child in one.child_axes)]:
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = axis.get_major_ticks()
            outside = [tick for tick in ticks if not low <= tick.get_loc() <= high]
            unseen |= {label for tick in outside for label in (tick.label1, tick.label2)}
    return {text for text in figure.findobj(Text) if text.get_visible() and text.get_text()} - unseen


def assert_nothing_overlaps_or_is_cut_off(figure):
    with laid_out(figure):
        figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent()) for text in shown_texts(figure)]
    for name, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), name
    boxes += [("a panel", axes.bbox.padded(-1)) for axes in figure.axes]
    for (first, one), (second, other) in itertools.combinations(boxes, 2):
        assert not one.overlaps(other), (first, second)
