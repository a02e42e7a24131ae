"""What a text holds that its writer did not write: a platform's HTML and an anonymiser's tags."""

import re

# `a<b and c>d` is no HTML: that has a closing tag, a tag that needs none, or an entity.
_HTML = re.compile(r"</[a-z][\w:]*>|<(?:br|p|hr)\s*/?>|<[a-z]+\s+[\w-]+=[\"']|&(?:[a-z]{2,8}|#\d+|#x[\da-f]+);", re.I)
_TAG = re.compile(
    r"@[A-Z]{2,}\d*(?:['’]s)?"
    r"|[\[<{]{1,2}(?:[A-Z]{2,}(?:[_ -][A-Z]+)*[_ -]?\d*"
    r"|(?i:(?:(?:student|teacher|school|first|last)[_ ])?(?:name|redacted|removed)[_ ]?\d*))[\]>}]+(?:['’]s)?"
)


def without_html(text: str) -> str:
    """`text` as a browser would show it, if it is HTML."""
    if not (("<" in text or "&" in text) and _HTML.search(text)):
        return text
    from inscriptis import get_text
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.model.config import ParserConfig

    return str(get_text(f"<div>{text}</div>", ParserConfig(css=CSS_PROFILES["strict"]))).strip()


def without_tags(text: str) -> str:
    """`text` with a stop in place of each tag such as `@CAPS1` or `[NAME]`. All else stays at its offset."""
    if not any(opening in text for opening in "@[<{"):
        return text
    return _TAG.sub(lambda tag: ".".center(len(tag[0])), text)
