"""Pages to draw on from the top down, mirrored for languages that run right to left."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from reportlab.lib import pagesizes
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from scoring_service.programs.presentation import Logo, Presentation
from scoring_service.reports.palette import INK, MUTED, RULE, palette_of
from scoring_service.reports.typesetting import Glyph, Line, Run, typeface

MARGIN, TOP, BOTTOM = 46, 38, 50
PAGE_SIZES = {"a4": pagesizes.A4, "letter": pagesizes.LETTER}
LEADING = 1.36

Align = Literal["start", "center", "end"]

_FONTS_IN_USE = threading.Lock()  # ReportLab's fonts keep a read position and other state.


@dataclass(frozen=True)
class Style:
    size: float
    color: str = INK
    bold: bool = False

    @property
    def leading(self) -> float:
        return self.size * LEADING


@contextmanager
def open_sheet(look: Presentation, title: str) -> Iterator["Sheet"]:
    with _FONTS_IN_USE:
        yield Sheet(look, title)


class Sheet:
    """`x` runs from the starting margin and `y` down from the top edge, both in points."""

    def __init__(self, look: Presentation, title: str) -> None:
        self.look, self.palette = look, palette_of(look.color)
        self.is_rtl = look.say("direction") == "rtl"
        self.page_width, self.page_height = size = PAGE_SIZES[look.page_size]
        self.width = self.page_width - 2 * MARGIN
        self.has_gaps = False
        self._canvas = Canvas(
            io.BytesIO(),
            size,
            invariant=1,
            initialFontName=typeface(False, (), False).fonts[0].embedded.fontName,
            lang=look.say("language"),
        )
        self._canvas.setTitle(title)
        self._canvas.setAuthor(look.organization or "")
        self._canvas.setSubject("")
        self._canvas.setCreator("scoring-service")
        self._pages: list[list[str | tuple[Logo, float, float, float]]] = []
        self.new_page()

    def new_page(self) -> None:
        self._page: list[str | tuple[Logo, float, float, float]] = []
        self._pages.append(self._page)
        self.box(-MARGIN, 0, self.page_width, 7, self.palette.brand)
        self.y: float = TOP

    @property
    def room(self) -> float:
        return self.page_height - BOTTOM - self.y

    def need(self, height: float) -> None:
        """Start a page unless this much is left on the current one."""
        if height > self.room and self.y > TOP:
            self.new_page()

    def lines(self, text: str, style: Style, width: float) -> tuple[Line, ...]:
        return typeface(style.bold, self.look.fonts, self.is_rtl).wrap(text, width / style.size)

    def width_of(self, text: str, style: Style) -> float:
        return typeface(style.bold, self.look.fonts, self.is_rtl).line(text).width * style.size

    def height_of(self, text: str, style: Style, width: float) -> float:
        return len(self.lines(text, style, width)) * style.leading if text else 0

    def text(self, x: float, y: float, text: str, style: Style, align: Align = "start") -> None:
        """One line, with its baseline at `y`."""
        line = typeface(style.bold, self.look.fonts, self.is_rtl).line(text)
        self._line(x, y, line, style, align)

    def paragraph(self, x: float, y: float, text: str, style: Style, width: float) -> float:
        """Wrapped lines from `y` down. Returns where they end."""
        for line in self.lines(text, style, width) if text else ():
            self._line(x, y + style.size, line, style, "start")
            y += style.leading
        return y

    def flow(self, text: str, style: Style, indent: float = 0) -> None:
        """A paragraph at the current place, across the page."""
        self.need(self.height_of(text, style, self.width - indent))
        self.y = self.paragraph(indent, self.y, text, style, self.width - indent)

    def box(
        self, x: float, y: float, width: float, height: float, color: str, radius: float = 0
    ) -> None:
        left, bottom = self._left(x, width), self.page_height - y - height
        radius = min(radius, width / 2, height / 2)
        inner = f"{left + radius:.2f} {bottom + radius:.2f} "
        inner += f"{width - 2 * radius + 0.001:.3f} {height - 2 * radius + 0.001:.3f} re"
        rgb = _rgb(color)
        # A rectangle outlined with a thick, round-cornered pen is a rounded rectangle.
        pen = f"{rgb} RG {2 * radius:.2f} w 1 j {inner} B" if radius else f"{inner} f"
        self._page.append(f"{rgb} rg {pen}")

    def path(self, points: list[tuple[float, float]], color: str, pen: float = 0) -> None:
        """A line through the points or, without a pen, the filled shape."""
        places = [f"{self._left(x, 0):.2f} {self.page_height - y:.2f}" for x, y in points]
        paint = f"{_rgb(color)} RG {pen} w 1 j {{}} S" if pen else f"{_rgb(color)} rg {{}} f"
        self._page.append(paint.format(f"{places[0]} m {' l '.join(places[1:])} l"))

    def rule(self, y: float) -> None:
        self.box(0, y, self.width, 0.6, RULE)

    def logo(self, logo: Logo, x: float, y: float, height: float) -> None:
        left = self._left(x, height * logo.aspect)
        self._page.append((logo, left, self.page_height - y - height, height))

    def qr_code(self, text: str, x: float, y: float, size: float) -> None:
        import zxingcpp

        code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode, ec_level="L")
        dark = np.asarray(zxingcpp.write_barcode_to_image(code, add_quiet_zones=False)) == 0
        rows, edges = np.diff(dark, prepend=False, append=False).nonzero()
        runs = np.array([edges[::2], rows[::2], edges[1::2] - edges[::2]]).T.ravel().tolist()
        unit, left = size / len(dark), self._left(x, size)
        place = f"{unit:.4f} 0 0 {-unit:.4f} {left:.2f} {self.page_height - y:.2f} cm"
        modules = ("%d %d %d 1 re " * (len(runs) // 3)) % tuple(runs)
        self._page.append(f"q 0 g {place} {modules}f Q")

    def finish(self, footer: str) -> bytes:
        """The PDF, with the footer and the page's number on each page."""
        small, base = Style(7, MUTED), self.page_height - 26
        for number, parts in enumerate(self._pages, 1):
            self._page = parts
            self.text(0, base, footer, small)
            if self.has_gaps:
                self.text(0, base - 10, self.look.say("missing_characters"), small)
            if len(self._pages) > 1:
                page = self.look.say("page", number=number, count=len(self._pages))
                self.text(self.width, base, page, small, "end")
            for part in self._page:
                if isinstance(part, str):
                    self._canvas.addLiteral(part)
                else:
                    logo, left, bottom, height = part
                    width = height * logo.aspect
                    self._canvas.drawImage(_image(logo), left, bottom, width, height, mask="auto")
            self._canvas.showPage()
        return bytes(self._canvas.getpdfdata())

    def _left(self, x: float, width: float) -> float:
        return self.page_width - MARGIN - x - width if self.is_rtl else MARGIN + x

    def _line(self, x: float, y: float, line: Line, style: Style, align: Align) -> None:
        self.has_gaps |= line.has_gaps
        width = line.width * style.size
        left = self._left(x - width * {"start": 0, "center": 0.5, "end": 1}[align], width)
        for run in line.runs:
            self._run(left, self.page_height - y, run, style)
            left += run.width * style.size

    def _run(self, x: float, y: float, run: Run, style: Style) -> None:
        font, document, size = run.font.embedded, self._canvas._doc, style.size  # type: ignore[attr-defined]
        code = [f"BT {_rgb(style.color)} rg"]
        for index, glyph in enumerate(run.glyphs or [Glyph(run.text, 0, 0, "")]):
            if glyph.letters:  # Search, copying and screen readers want the letters themselves.
                letters = glyph.letters.encode("utf-16-be").hex()
                code.append(f"{'EMC ' * bool(index)}/Span <</ActualText <feff{letters}>>> BDC")
            code.append(f"1 0 0 1 {x + glyph.across * size:.2f} {y + glyph.up * size:.2f} Tm")
            for subset, chars in font.splitString(glyph.character, document):
                name = font.getSubsetInternalName(subset, document)
                code.append(f"{name} {size:g} Tf <{chars.hex()}> Tj")
        self._page.append(" ".join(code) + (" EMC ET" if run.glyphs else " ET"))


@lru_cache(maxsize=256)
def _rgb(color: str) -> str:
    return " ".join(f"{part / 255:.3f}" for part in bytes.fromhex(color[1:]))


@lru_cache(maxsize=32)
def _image(logo: Logo) -> ImageReader:
    return ImageReader(io.BytesIO(logo.data))
