"""Reports as pages. Whatever goes into one is escaped."""

from collections.abc import Mapping
from typing import Any

import jinja2


def render(template: str, filters: Mapping[str, Any] = {}, **values: Any) -> str:
    loader = jinja2.PackageLoader("whyserve.client", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters.update(filters)
    return pages.get_template(template).render(**values)
