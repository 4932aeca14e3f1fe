"""How a program's reports look, what they show and in which languages. None of it changes a score."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from scoring_service.errors import Fault, quoted, suggestion
from scoring_service.programs.languages import Language, languages_of
from scoring_service.programs.norms import Norms
from scoring_service.programs.phrases import ENGLISH, SHIPPED, language_meant
from scoring_service.programs.rules import Presented, ReportRules, ShownTo, SubscoreRules
from scoring_service.schemas import key_place

LARGEST_LOGO = 500_000  # bytes
LARGEST_LOGO_PIXELS = 4_000_000


@dataclass(frozen=True, eq=False)
class Logo:
    path: Path
    data: bytes
    media_type: str
    aspect: float  # width over height


@dataclass(frozen=True, eq=False)
class Presentation:
    title: str | None = None
    organization: str | None = None
    logo: Logo | None = None
    color: str = ReportRules.color
    page_size: str = ReportRules.page_size
    fonts: tuple[Path, ...] = ()
    show_score: ShownTo = True
    show_answers: ShownTo = False
    show_subscores: ShownTo = False
    link_days: int = ReportRules.link_days
    level_descriptions: Mapping[str, str] = field(default_factory=dict)
    # By tag. The first is the default.
    languages: Mapping[str, Language] = field(default_factory=lambda: {ENGLISH: Language()})
    declares_languages: bool = False
    norms: Norms | None = None
    sections: Mapping[str, "Presentation"] = field(default_factory=dict)  # of an examination

    @property
    def files(self) -> list[Path]:
        """Those in the program's folder that it uses."""
        return [*self.fonts, *([self.logo.path] if self.logo else [])]

    @property
    def default_language(self) -> str:
        return next(iter(self.languages))

    def language_for(self, *wanted: str | None) -> str:
        """The first of the wanted languages that it has, or else its default."""
        found = (language_meant(tag, tuple(self.languages)) for tag in wanted if tag)
        return next(filter(None, found), self.default_language)

    def of_section(self, name: str, title: str, own: "Presentation") -> "Presentation":
        """An examination's look and phrases, with the names and choices of a section's program."""
        languages = {}
        for tag, words in self.languages.items():
            meant = language_meant(tag, tuple(own.languages))
            names = own.languages[meant] if meant else Language()
            translated = words.sections.get(
                name.casefold(), names.title if title == own.title else None
            )
            groups = {**names.groups, **words.groups}
            languages[tag] = replace(
                words, title=translated, levels=names.levels, parts=names.parts, groups=groups
            )
        return replace(
            self,
            title=title,
            # Anyone can count the right answers, so a section's own choice must not undo a hidden score.
            show_answers=own.show_answers if self.show_score is True else False,
            show_subscores=own.show_subscores,
            level_descriptions=own.level_descriptions,
            languages=languages,
            norms=None,
            sections={},
        )

    def for_section(self, name: str) -> "Presentation":
        """Also for one that the examination no longer has, and an old link still shows."""
        return self.sections.get(name) or self.of_section(name, name, Presentation())

    def for_earlier(self, has_same_scale: bool) -> "Presentation":
        """For an earlier version of the program. Norms hold only for the scale that they are of."""
        return self if has_same_scale else replace(self, norms=None)


# For pages of which no program is known, such as a link's whose program is gone.
WITHOUT_PROGRAM = Presentation(languages=dict.fromkeys(SHIPPED, Language()))


def is_shown(shown_to: ShownTo, level: str | None) -> bool:
    return shown_to if isinstance(shown_to, bool) else level in shown_to


def build_presentation(
    rules: Presented, toml: Path, faults: list[Fault], subscores: SubscoreRules | None = None
) -> Presentation:
    report, logo = rules.report or ReportRules(), None
    for key, problem in _not_showable(rules, subscores):
        faults.append(Fault(key_place(toml, "report", key), problem))
    try:
        logo = _read_logo(toml.parent, report.logo) if report.logo else None
    except ValueError as error:
        faults.append(Fault(key_place(toml, "report", "logo"), str(error)))
    try:
        fonts = tuple(_find_font(toml.parent, name) for name in report.fonts)
    except ValueError as error:
        fonts = ()
        faults.append(Fault(key_place(toml, "report", "fonts"), str(error)))
    return Presentation(
        title=rules.title,
        organization=report.organization,
        logo=logo,
        color=report.color,
        page_size=report.page_size,
        fonts=fonts,
        show_score=report.show_score,
        show_answers=report.show_answers,
        show_subscores=report.show_subscores,
        link_days=report.link_days,
        level_descriptions={
            level.name: level.description for level in rules.levels or () if level.description
        },
        languages=languages_of(rules, toml, faults),
        declares_languages=bool(report.languages),
    )


def _not_showable(rules: Presented, subscores: SubscoreRules | None) -> Iterator[tuple[str, str]]:
    """Each show_ key that cannot be followed, and why."""
    if rules.report is None or rules.levels is None:
        return  # Those have faults of their own.
    report, levels = rules.report, [level.name for level in rules.levels]
    choices = {
        "show_score": report.show_score,
        "show_answers": report.show_answers,
        "show_subscores": report.show_subscores,
    }
    for key, shown_to in choices.items():
        for name in () if isinstance(shown_to, bool) else shown_to:
            if name not in levels:
                hint = suggestion(name, levels) if levels else "Add it under [[levels]]."
                yield key, f"{quoted(name)} is not a level. {hint}"
    if report.show_score is not True and not levels:
        yield "show_score", "Leaves nothing to report. Add [[levels]], such as Fail and Pass."
    has_parts_without_score = any(
        is_shown(report.show_subscores, level) and not is_shown(report.show_score, level)
        for level in levels
    )
    if has_parts_without_score and subscores and subscores.cut is None:
        yield "show_subscores", "With no score, a part shows its standing. Set [subscores] cut."


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts or not path.is_file():
        raise ValueError(f"{quoted(name)} is not a file in the program's folder. Put it there.")
    return path


def _read_logo(folder: Path, name: str) -> Logo:
    from PIL import Image

    path = _inside(folder, name)
    remedy = f"Use a PNG or JPEG of at most {LARGEST_LOGO // 1000} kB and 4 megapixels."
    try:
        if path.stat().st_size <= LARGEST_LOGO:
            data = path.read_bytes()
            image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG"])
            if image.width * image.height <= LARGEST_LOGO_PIXELS:
                image.load()
                return Logo(
                    path, data, str(image.get_format_mimetype()), image.width / image.height
                )
    except (OSError, Image.DecompressionBombError):
        raise ValueError(f"{quoted(name)} cannot be read as a picture. {remedy}") from None
    raise ValueError(f"{quoted(name)} is too large. {remedy}")


def _find_font(folder: Path, name: str) -> Path:
    import uharfbuzz

    path = _inside(folder, name)
    face = uharfbuzz.Face(path.read_bytes())
    # OpenType's OS/2 table says, in these bits of fsType, that a font forbids a subset in a PDF.
    permissions = int.from_bytes(face.reference_table("OS/2").data[8:10])
    if permissions == 0x0002 or permissions & 0x0300:
        raise ValueError(f"The license of {quoted(path.name)} forbids embedding. Use another font.")
    if not {"glyf", "loca", "cmap", "hmtx"} <= set(face.table_tags) or not face.unicodes:
        raise ValueError(f"{quoted(path.name)} cannot be embedded. Use a TrueType font (.ttf).")
    return path
