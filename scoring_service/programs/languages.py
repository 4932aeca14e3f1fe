"""A program's own words in each of its languages."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from scoring_service.errors import Fault, quoted, suggestion
from scoring_service.programs.phrases import ENGLISH, phrase_problem
from scoring_service.programs.rules import (
    LanguageRules,
    LevelWords,
    Phrase,
    Presented,
    ReportRules,
)
from scoring_service.schemas import key_place

Found = Iterator[tuple[tuple[str, ...], str]]  # keys within [report], and what is wrong there


@dataclass(frozen=True, eq=False)
class Language:
    """What it lacks is shown as the program declared it, or in the product's own phrases."""

    title: str | None = None
    organization: str | None = None
    levels: Mapping[str, LevelWords] = field(default_factory=dict)
    phrases: Mapping[str, Phrase] = field(default_factory=dict)
    # Each by its name in lower case:
    parts: Mapping[str, str] = field(default_factory=dict)
    sections: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, str] = field(default_factory=dict)  # of the norms


def languages_of(rules: Presented, toml: Path, faults: list[Fault]) -> dict[str, Language]:
    """By tag, the default first. `challenge` and [report.wording] are the default language's."""
    report = rules.report or ReportRules()
    faults += [Fault(key_place(toml, "report", *keys), text) for keys, text in _problems(rules)]
    languages: dict[str, Language] = {}
    for tag in _tags(report):
        words = dict(report.by_language).get(tag, LanguageRules())
        phrases = ({} if languages else _phrases(report)) | _phrases(words)
        names = (
            {declared.casefold(): translated for declared, translated in pairs}
            for pairs in (words.parts, words.sections, words.groups)
        )
        languages[tag] = Language(
            words.title, words.organization, dict(words.levels), phrases, *names
        )
    return languages


def _tags(report: ReportRules) -> tuple[str, ...]:
    return report.languages or (str(dict(report.wording).get("language", ENGLISH)),)


def _phrases(words: ReportRules | LanguageRules) -> dict[str, Phrase]:
    return dict(words.wording) | ({"challenge": words.challenge} if words.challenge else {})


def _problems(rules: Presented) -> Found:
    report = rules.report or ReportRules()
    tags, levels = _tags(report), [level.name for level in rules.levels or ()]
    if len({tag.lower() for tag in tags}) < len(tags):
        yield ("languages",), "Names a language twice. Keep one."
    yield from _phrase_problems(report, tags[0])
    for tag, words in report.by_language:
        if tag not in tags:
            yield (tag,), f'Is not among the languages. Add "{tag}" to languages under [report].'
        yield from (((tag, *keys), text) for keys, text in _phrase_problems(words, tag))
        for name, _ in words.levels if rules.levels is not None else ():
            if name not in levels:
                hint = suggestion(name, levels) if levels else "Add it under [[levels]]."
                yield (tag, "levels", name), f"{quoted(name)} is not a level's name. {hint}"


def _phrase_problems(words: ReportRules | LanguageRules, tag: str) -> Found:
    for name, phrase in words.wording:
        if problem := phrase_problem(name, phrase):
            yield ("wording", name), problem
        elif name == "language" and phrase != tag:
            yield ("wording", name), f"Is not {quoted(tag)}, whose phrases these are. Remove it."
    if words.challenge and (problem := phrase_problem("challenge", words.challenge)):
        yield ("challenge",), problem
