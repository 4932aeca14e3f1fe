"""Text in any script as runs of glyphs: font fallback, direction, shaping and line breaks."""

import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import pymupdf_fonts
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

CJK_FONT = Path(__file__).with_name("fonts") / "wqy-microhei.ttc"
PRIVATE_USE = range(0xE000, 0xF900), range(0xF0000, 0x100000)  # for glyphs with no character
SIMPLE = "simple"
JOINERS = "\u200c\u200d"

# Scripts whose characters each have one glyph, set left to right.
_SIMPLE = re.compile(
    r"[ -\u02ff\u0370-\u0482\u048a-\u058f\u1e00-\u1fff\u2010-\u2027\u2030-\u205e"
    r"\u20a0-\u20cf\u2100-\u3029\u3030-\u3098\u309b-\ud7a3\uff00-\uffef]*"
)
# A word with its space, or one character of a script that breaks anywhere.
_PIECE = re.compile("[\u2e80-\u9fff\uff00-\uffef][\u3001\u3002\uff0c\uff09]? ?"
                    "|[^ \u2e80-\u9fff\uff00-\uffef]+ ?| ")  # fmt: skip


class Glyph(NamedTuple):
    character: str  # that draws it
    across: float
    up: float
    letters: str  # what it and the glyphs after it stand for; empty for those later ones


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
        known = (code for code, glyph in face.charToGlyph.items() if glyph)
        public = (code for code in known if unicodedata.category(chr(code)) != "Co")
        return {chr(code): face.charWidths[code] / 1000 for code in public}

    @cached_property
    def _shaper(self) -> tuple[Any, dict[int, str]]:
        """HarfBuzz's font, and a character for every glyph.

        ReportLab's own shaping numbers the nameless glyphs as it meets them, so a PDF's
        bytes would depend on the PDFs made before it.
        """
        import uharfbuzz

        face, shaper = self.embedded.face, uharfbuzz.Font(uharfbuzz.Face(self._data))
        characters = {face.charToGlyph[ord(char)]: char for char in sorted(self.widths)[::-1]}
        nameless = sorted(set(range(face.numGlyphs)) - characters.keys())
        for code, glyph in zip(itertools.chain(*PRIVATE_USE), nameless, strict=False):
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
        starts = sorted({info.cluster for info in buffer.glyph_infos})
        letters = {start: text[start:end] for start, end in itertools.pairwise([*starts, None])}
        em, pen, glyphs = shaper.face.upem, 0, []
        for info, at in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
            character = characters[info.codepoint]
            across, up = (pen + at.x_offset) / em, at.y_offset / em
            glyphs.append(Glyph(character, across, up, letters.pop(info.cluster, "")))
            pen += at.x_advance
        return Run(self, text, pen / em, tuple(glyphs))


@dataclass(frozen=True)
class Run:
    """Text in one font and direction. Lengths are in ems."""

    font: Font
    text: str
    width: float
    glyphs: tuple[Glyph, ...] = ()  # where it was shaped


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
        drawn = "".join(
            cluster if self._font_for(cluster) else "".join(f"[U+{ord(c):04X}]" for c in cluster)
            for cluster in _clusters(clean)
        )
        # A name alone takes the direction of its own first letter.
        visual = str(get_display(drawn, base_dir="R" if self.is_rtl else None))
        runs = []
        for (font, script, is_rtl), group in itertools.groupby(self._kinds(visual), lambda k: k[0]):
            clusters = [cluster for _, cluster in group]
            part = "".join(clusters[::-1] if is_rtl else clusters)
            if script == SIMPLE:
                runs.append(Run(font, part, sum(map(font.widths.__getitem__, part))))
            else:
                runs.append(font.shape(part, is_rtl))
        return Line(tuple(runs), sum(run.width for run in runs), drawn != clean)

    def _font_for(self, cluster: str) -> Font | None:
        needed = set(cluster) - set(JOINERS)
        return next((font for font in self.fonts if font.widths.keys() >= needed), None)

    def _kinds(self, visual: str) -> Iterator[tuple[tuple[Font, str, bool], str]]:
        """Each letter with its marks, and their font, script and direction."""
        kind = (self.fonts[0], "", False)
        for cluster in _clusters(visual):
            direction = unicodedata.bidirectional(cluster[0])
            if cluster[0] not in JOINERS or kind[1] == SIMPLE:  # A joiner stays in its word.
                is_simple = _SIMPLE.fullmatch(cluster)
                script = SIMPLE if is_simple else unicodedata.name(cluster[0], "")[:4]
                kind = (self._font_for(cluster) or self.fonts[0], script, direction in ("R", "AL"))
            yield kind, cluster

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
