"""Text in any script as runs of glyphs: font fallback, direction, shaping and line breaks."""

import io
import itertools
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import pymupdf_fonts
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

CJK_FONT = Path(__file__).with_name("fonts") / "wqy-microhei.ttc"
FIRST_PRIVATE = 0xE000  # Shaped glyphs without a character are drawn as these.
JOINERS = "\u200c\u200d"

# Scripts whose characters each have one glyph, set left to right.
_SIMPLE = re.compile(
    r"[ -\u02ff\u0370-\u0482\u048a-\u058f\u1e00-\u1fff\u2010-\u2027\u2030-\u205e"
    r"\u20a0-\u20cf\u2100-\u3029\u3030-\u3098\u309b-\ud7a3\uff00-\uffef]*"
)
# A word with its space, or one character of a script that breaks anywhere.
_PIECE = re.compile("[\u2e80-\u9fff\uff00-\uffef][\u3001\u3002\uff0c\uff09]? ?"
                    "|[^ \u2e80-\u9fff\uff00-\uffef]+ ?| ")  # fmt: skip


class Font:
    """A TrueType font, parsed when it is first needed."""

    def __init__(self, name: str, read: Callable[[], bytes]) -> None:
        self.name, self._read = name, read

    @cached_property
    def _data(self) -> bytes:
        return self._read()

    @cached_property
    def embedded(self) -> Any:
        font = TTFont(self.name, io.BytesIO(self._data), asciiReadable=False)
        pdfmetrics.registerFont(font)
        return font

    @cached_property
    def widths(self) -> dict[str, float]:
        """The advance of each character that the font has, in ems."""
        face = self.embedded.face
        known = (code for code, glyph in face.charToGlyph.items() if glyph and code < 0x10000)
        private = range(FIRST_PRIVATE, 0xF900)
        return {chr(code): face.charWidths[code] / 1000 for code in known if code not in private}

    @cached_property
    def _shaper(self) -> tuple[Any, dict[int, str]]:
        """HarfBuzz's font, and a character for every glyph.

        ReportLab's own shaping numbers the nameless glyphs as it meets them, so a PDF's
        bytes would depend on the PDFs made before it.
        """
        import uharfbuzz

        face, shaper = self.embedded.face, uharfbuzz.Font(uharfbuzz.Face(self._data))
        characters = {face.charToGlyph[ord(char)]: char for char in sorted(self.widths)[::-1]}
        nameless = (glyph for glyph in range(face.numGlyphs) if glyph not in characters)
        for code, glyph in zip(range(FIRST_PRIVATE, 0xF900), list(nameless), strict=False):
            characters[glyph], face.charToGlyph[code] = chr(code), glyph
            face.charWidths[code] = shaper.get_glyph_h_advance(glyph) * 1000 / face.unitsPerEm
        return shaper, characters

    def shape(self, text: str, is_rtl: bool) -> "Run":
        import uharfbuzz

        shaper, characters = self._shaper
        buffer = uharfbuzz.Buffer()
        buffer.add_str(text)
        buffer.direction = "rtl" if is_rtl else "ltr"
        buffer.guess_segment_properties()
        uharfbuzz.shape(shaper, buffer, {"liga": is_rtl})
        em, pen, glyphs = shaper.face.upem, 0, []
        for info, at in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
            character = characters.get(info.codepoint, "?")
            glyphs.append((character, (pen + at.x_offset) / em, at.y_offset / em))
            pen += at.x_advance
        return Run(self, text, pen / em, tuple(glyphs))


@dataclass(frozen=True)
class Run:
    """Text in one font and direction. Lengths are in ems."""

    font: Font
    text: str
    width: float
    glyphs: tuple[tuple[str, float, float], ...] = ()  # each with its place, where shaped


@dataclass(frozen=True)
class Line:
    runs: tuple[Run, ...]  # left to right
    width: float
    has_gaps: bool = False  # Some character is shown by its code, for want of a glyph.


@cache
def _packaged(name: str) -> Font:
    return Font(name, partial(pymupdf_fonts.myfont, name))


@cache
def _from_file(path: Path) -> Font:
    return Font(f"file:{path}", path.read_bytes)


@lru_cache(maxsize=512)
def typeface(bold: bool, extra: tuple[Path, ...], is_rtl: bool) -> "Typeface":
    fonts = [_packaged("figbo" if bold else "figo"), *map(_from_file, (*extra, CJK_FONT))]
    return Typeface(fonts, is_rtl)


class Typeface:
    """Fonts in order of preference, and the direction of paragraphs."""

    def __init__(self, fonts: list[Font], is_rtl: bool) -> None:
        self.fonts, self.is_rtl = fonts, is_rtl
        self.line = lru_cache(maxsize=2048)(self._line)
        self.wrap = lru_cache(maxsize=256)(self._wrap)

    def _line(self, text: str) -> Line:
        font = self.fonts[0]
        if _SIMPLE.fullmatch(text) and font.widths.keys() >= set(text):
            width = sum(map(font.widths.__getitem__, text))
            return Line((Run(font, text, width),), width)

        from bidi import get_display

        clean = _printable(text)
        drawn = "".join(c if self._font_for(c) else f"[U+{ord(c):04X}]" for c in clean)
        # A name alone takes the direction of its own first letter.
        visual = str(get_display(drawn, base_dir="R" if self.is_rtl else None))
        runs = []
        for (font, script, is_rtl), chars in itertools.groupby(self._kinds(visual), lambda k: k[0]):
            part = "".join(char for _, char in chars)
            if script == "simple":
                runs.append(Run(font, part, sum(map(font.widths.__getitem__, part))))
            else:
                runs.append(font.shape(part[::-1] if is_rtl else part, is_rtl))
        return Line(tuple(runs), sum(run.width for run in runs), drawn != clean)

    def _font_for(self, char: str) -> Font | None:
        return next((font for font in self.fonts if char in font.widths or char in JOINERS), None)

    def _kinds(self, visual: str) -> list[tuple[tuple[Font, str, bool], str]]:
        """Each character with its font, script and direction. A mark goes with its letter."""
        attached = [c in JOINERS or unicodedata.category(c)[0] == "M" for c in visual]
        kinds: dict[int, tuple[Font, str, bool]] = {}
        for at, char in enumerate(visual):
            if not attached[at]:
                is_rtl = unicodedata.bidirectional(char) in ("R", "AL")
                script = "simple" if _SIMPLE.fullmatch(char) else unicodedata.name(char, "")[:4]
                if unicodedata.bidirectional(char) == "AN":  # Its digits run left to right.
                    script = "simple"
                kinds[at] = (self._font_for(char) or self.fonts[0], script, is_rtl)
        letters = dict(kinds)
        for at in itertools.compress(range(len(visual)), attached):
            before = next((i for i in range(at, -1, -1) if i in letters), None)
            after = next((i for i in range(at, len(visual)) if i in letters), None)
            reversed_here = after is not None and letters[after][2]
            if reversed_here and before is not None and not letters[before][2]:
                reversed_here = not visual[before].isalpha()
            owner = after if reversed_here else before
            font = self._font_for(visual[at]) or self.fonts[0]
            kinds[at] = (font, "mark", False)
            if owner is not None and (
                visual[at] in JOINERS or visual[at] in kinds[owner][0].widths
            ):
                font, script, is_rtl = letters[owner]
                kinds[at] = kinds[owner] = (font, "mark" if script == "simple" else script, is_rtl)
        return [(kinds[at], char) for at, char in enumerate(visual)]

    def _wrap(self, text: str, ems: float) -> tuple[Line, ...]:
        """Lines no wider than `ems`, broken at spaces or, failing that, within a word."""
        if (whole := self.line(text)).width <= ems:
            return (whole,)
        lines, room = [""], ems
        for piece in _PIECE.findall(_printable(text)):
            too_long = self.line(piece.rstrip()).width > ems
            for part in _clusters(piece) if too_long else [piece]:
                if lines[-1] and self.line(part.rstrip()).width > room:
                    lines.append("")
                    room = ems
                lines[-1] += part
                room -= self.line(part).width
        return tuple(self.line(line.strip()) for line in lines)


def _printable(text: str) -> str:
    """Composed, on one line, and without the invisible characters that could reorder it."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split(None)) + " " * text.endswith(" ")
    return "".join(
        char
        for char in spaced
        if char in JOINERS
        or (unicodedata.category(char) not in ("Cc", "Cf") and not "\ufe00" <= char <= "\ufe0f")
    )


def _clusters(word: str) -> list[str]:
    clusters = [""]
    for char in word:
        if unicodedata.category(char)[0] != "M":
            clusters.append("")
        clusters[-1] += char
    return list(filter(None, clusters))
