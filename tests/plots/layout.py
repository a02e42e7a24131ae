"""Finding text in a figure that overlaps other text, or runs off the figure."""

from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox


def drawn_texts(figure):
    """Every text that is really drawn, with its box in pixels."""
    canvas, found = FigureCanvasAgg(figure), []
    renderer = canvas.get_renderer()

    def record(gc, x, y, text, prop, angle, ismath=False, mtext=None):
        assert not ismath, f"{text} is drawn as mathematics"
        width, height, descent = renderer.get_text_width_height_descent(text, prop, ismath=False)
        found.append((text, Bbox.from_bounds(x, renderer.height - y - descent, width, height)))

    renderer.draw_text = record
    figure.draw(renderer)
    return found


def layout_faults(figure):
    texts, page = [(text, box.padded(-1)) for text, box in drawn_texts(figure)], figure.bbox
    faults = [f"{text} is cut off" for text, box in texts if not (page.contains(*box.min) and page.contains(*box.max))]
    return faults + [f"{a} overlaps {b}" for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)]
