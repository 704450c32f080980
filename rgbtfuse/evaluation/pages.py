"""Self-contained HTML pages."""

import base64
import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2


def data_uri(content: bytes, media_type: str = "image/jpeg") -> str:
    """Return an address that holds `content`, for a picture inside a page."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("rgbtfuse.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_page(template: str, *, title: str, **values: Any) -> str:
    """Fill a template that extends ``base.html``. Every value is escaped."""
    return _environment().get_template(template).render(title=title, **values)
