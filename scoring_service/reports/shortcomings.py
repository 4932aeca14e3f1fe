"""What staff should know of a report before a candidate does: missing words, and missing glyphs."""

from collections.abc import Iterable, Iterator

from scoring_service.programs import AnyProgram, Examination
from scoring_service.programs.phrases import (
    ENGLISH,
    FOR_DECISION,
    language_meant,
    shipped_phrases,
    texts_of,
)
from scoring_service.programs.presentation import Presentation
from scoring_service.programs.rules import LevelWords
from scoring_service.reports.facts import Facts
from scoring_service.reports.typesetting import code_points, typeface

MOST_CHARACTERS = 20  # that one warning names
ADD_A_FONT = "The PDF shows such codes in their place. Add a font under [report] fonts."


def warnings_of(facts: Facts, presentation: Presentation) -> list[str]:
    """Where one report falls short of its record. They are ASCII, so that a header can hold them."""
    warnings = []
    printed = {
        "/candidate/name": facts.candidate_name,
        "/candidate/id": facts.candidate_id,
        "/id": facts.record_id,
    }
    for pointer, text in printed.items():
        if text and (missing := _undrawable([text], presentation)):
            warnings.append(f"{pointer}: No font draws {missing}. {ADD_A_FONT}")
    if facts.language and not language_meant(facts.language, tuple(presentation.languages)):
        warnings.append(
            f"/language: The program has no {facts.language!a}, so the report is in "
            f"{presentation.default_language}. Add it under [report] languages."
        )
    return warnings


def shortcomings_of(program: AnyProgram) -> Iterator[str]:
    """For each language: what is not translated, and what no font draws."""
    presentation = program.presentation
    for tag, words in presentation.languages.items():
        if missing := list(_missing_words(program, tag)):
            yield f"{tag} lacks, and shows untranslated: {', '.join(missing)}."
        if missing := _missing_phrases(presentation, tag):
            yield f"{tag} lacks these phrases, and shows ours in English: {', '.join(missing)}."
        if missing := _reworded_elsewhere(presentation, tag):
            yield f"{tag} shows our phrase where [report.wording] has yours: {', '.join(missing)}."
        if unknown := words.parts.keys() - {part.casefold() for part in _parts(program)}:
            yield f"{tag} names parts that the pool does not have: {', '.join(sorted(unknown))}."
        if undrawable := _undrawable(_printed_texts(program, tag), presentation):
            yield f"{tag} has characters that no font draws: {undrawable}. {ADD_A_FONT}"


def _missing_words(program: AnyProgram, tag: str) -> Iterator[str]:
    """Keys of [report.<tag>]. The program itself is written in its default language."""
    presentation = program.presentation
    if tag == presentation.default_language:
        return
    words, default = (
        presentation.languages[tag],
        presentation.languages[presentation.default_language],
    )
    if not words.title:
        yield "title"
    if "challenge" in default.phrases and "challenge" not in words.phrases:
        yield "challenge"
    for level in program.scale.levels:
        translated = words.levels.get(level.name, LevelWords())
        if not translated.name:
            yield f"levels.{level.name}.name"
        if level.description and not translated.description:
            yield f"levels.{level.name}.description"
    shown = _parts(program) - {"overall"} if presentation.show_subscores else ()
    yield from (f"parts.{part}" for part in sorted(shown) if part.casefold() not in words.parts)
    for name, section in presentation.sections.items():
        if not section.languages[tag].title:
            yield f"sections.{name}"
    yield from (
        f"groups.{group}" for group, shown in _groups(presentation, tag).items() if not shown
    )


def _parts(program: AnyProgram) -> set[str]:
    return set() if isinstance(program, Examination) else set(program.subscore_items)


def _groups(presentation: Presentation, tag: str) -> dict[str, str | None]:
    """Each named group of its norms and its sections', with its name in that language."""
    return {
        group: ranked.languages[tag].groups.get(group.casefold())
        for ranked in (presentation, *presentation.sections.values())
        for group in filter(None, ranked.norms.groups if ranked.norms else ())
    }


def _missing_phrases(presentation: Presentation, tag: str) -> list[str]:
    present = {*shipped_phrases(tag), *presentation.languages[tag].phrases, "model_translated"}
    names = (name for name in shipped_phrases(ENGLISH) if not name.startswith(FOR_DECISION))
    return [name for name in names if name not in present]


def _reworded_elsewhere(presentation: Presentation, tag: str) -> list[str]:
    reworded = presentation.languages[presentation.default_language].phrases.keys() - {"challenge"}
    lacking = reworded - presentation.languages[tag].phrases.keys()
    return [name for name in shipped_phrases(tag) if name in lacking]


def _printed_texts(program: AnyProgram, tag: str) -> Iterator[str]:
    presentation, words = program.presentation, program.presentation.languages[tag]
    yield words.title or program.title
    yield words.organization or presentation.organization or ""
    for level in program.scale.levels:
        translated = words.levels.get(level.name, LevelWords())
        yield translated.name or level.name
        yield translated.description or level.description or ""
    for part in _parts(program) if presentation.show_subscores else ():
        yield words.parts.get(part.casefold(), part)
    for section in presentation.sections.values():
        yield section.languages[tag].title or section.title or ""
    yield from (shown or group for group, shown in _groups(presentation, tag).items())
    for phrase in words.phrases.values():
        yield from texts_of(phrase)


def _undrawable(texts: Iterable[str], presentation: Presentation) -> str:
    """The first few characters, by their codes."""
    if (text := " ".join(texts)).isascii():
        return ""  # Most names, for which no font need be read.
    missing = typeface(False, presentation.fonts, False).undrawable(text)
    return code_points("".join(missing[:MOST_CHARACTERS]))
