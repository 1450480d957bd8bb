"""Self-contained HTML pages: templates that escape every value, and media as data URIs."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, Any

import jinja2

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render_page(template: str, *, package: str = "unisynth_jax.evaluation", **values: Any) -> str:
    """Fills a template from the `pages` folder of `package`. It may extend `shell.html`."""
    folders = [jinja2.PackageLoader(each, "pages") for each in (package, "unisynth_jax.evaluation")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode('ascii')}"


def figure_uri(figure: "Figure", *, image_format: str = "png", dpi: int = 110) -> str:
    """The `src` of an image. JPEG suits spectrograms, and PNG suits lines and text."""
    image = io.BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks is still whole in the page's tables.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(image, format=image_format, dpi=dpi)
    return data_uri(image.getvalue(), f"image/{image_format}")


def plain_label(text: str) -> str:
    """A user's text as a label in a figure, where dollar signs would start a formula."""
    return text.replace("$", r"\$")
